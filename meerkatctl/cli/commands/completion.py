"""meerkatctl completion. The scripts only hand the line to `meerkatctl __complete`, so they never go out of date."""

from typing import Annotated, Literal

import typer

from meerkatctl.cli.framework.declaring import command, group

app = group()

SCRIPTS = {
    "bash": r"""# bash completion for meerkatctl
_meerkatctl() {
    # macOS has bash 3.2, which lacks mapfile and compopt.
    local line
    COMPREPLY=()
    while IFS= read -r line; do
        COMPREPLY[${#COMPREPLY[@]}]=$line
    done < <(meerkatctl __complete bash "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    if [[ ${COMPREPLY[0]} == ":files" ]]; then
        COMPREPLY=()
        compopt -o default 2>/dev/null && return
        while IFS= read -r line; do
            printf -v line %q "$line"
            COMPREPLY[${#COMPREPLY[@]}]=$line
        done < <(compgen -f -- "${COMP_WORDS[COMP_CWORD]}")
    elif [[ ${COMPREPLY[0]} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -F _meerkatctl meerkatctl
""",
    "zsh": r"""#compdef meerkatctl
_meerkatctl() {
    local -a found
    found=(${(f)"$(meerkatctl __complete zsh "${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)"})
    if [[ $found[1] == ":files" ]]; then
        _files
        return
    fi
    compadd -S '' -- ${(M)found:#*=}
    compadd -- ${found:#*=}
}
if [[ $funcstack[1] == _meerkatctl ]]; then
    _meerkatctl
else
    compdef _meerkatctl meerkatctl
fi
""",
    "fish": r"""# fish completion for meerkatctl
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
""",
}


@command(
    app,
    "completion",
    """
    eval "$(meerkatctl completion bash)"    # in ~/.bashrc
    source <(meerkatctl completion zsh)     # in ~/.zshrc, after compinit
    meerkatctl completion fish > ~/.config/fish/completions/meerkatctl.fish
    """,
)
def completion(shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(help="Your shell.")]) -> None:
    """Print the completion script for a shell."""
    print(SCRIPTS[shell], end="")
