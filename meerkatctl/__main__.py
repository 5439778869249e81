from meerkatctl.cli.main import main

main()
