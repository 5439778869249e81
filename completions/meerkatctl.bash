# bash completion for meerkatctl
_meerkatctl() {
    local -a found
    mapfile -t found < <(meerkatctl __complete bash "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    COMPREPLY=()
    if [[ ${found[0]} == ":files" ]]; then
        compopt -o default
        return
    fi
    COMPREPLY=("${found[@]}")
    if [[ ${COMPREPLY[0]} == *= ]]; then
        compopt -o nospace
    fi
}
complete -F _meerkatctl meerkatctl
