# bash completion for meerkatctl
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
