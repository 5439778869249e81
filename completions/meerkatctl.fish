# fish completion for meerkatctl
function __meerkatctl_complete
    set -l line (commandline --current-process --cut-at-cursor)
    set -l found (meerkatctl __complete fish "$line" 2>/dev/null)
    if test "$found[1]" = ":files"
        __fish_complete_path (commandline --current-token)
    else
        string join \n -- $found
    end
end
complete --command meerkatctl --no-files --arguments '(__meerkatctl_complete)'
