# Bash completion for lookupd and lookupctl. Verbs and options come from the programs' own --help.

# Offers the lines of standard input that begin with the word being typed. They are never expanded.
_lookupd_offer() {
    local line
    while IFS= read -r line; do
        [[ $line == "${COMP_WORDS[COMP_CWORD]}"* ]] && COMPREPLY+=("$(printf %q "$line")")
    done
}

_lookupd_offer_options() {
    _lookupd_offer < <("$@" --help 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p')
}

_lookupd() {
    local program=$1 word=$2 previous=$3
    COMPREPLY=()
    if [[ $previous == --log-format ]]; then
        _lookupd_offer < <(printf '%s\n' text json)
    elif [[ $word == -* && ${COMP_WORDS[1]} == inspect ]]; then
        _lookupd_offer_options "$program" inspect
    elif [[ $word == -* ]]; then
        _lookupd_offer_options "$program"
    elif [[ $COMP_CWORD == 1 && $word == in* ]]; then
        _lookupd_offer < <(echo inspect && compgen -f -- "$word")
    fi
}

_lookupctl() {
    local program=$1 word=$2 previous=$3 verb=${COMP_WORDS[1]}
    COMPREPLY=()
    if [[ $COMP_CWORD == 1 ]]; then
        _lookupd_offer < <("$program" --help | sed -nE 's/^  ([a-z][a-z-]*)  .*/\1/p')
    elif [[ $word == -* ]]; then
        _lookupd_offer_options "$program" "$verb"
    elif [[ $previous == --format ]]; then
        _lookupd_offer < <(printf '%s\n' jsonl map tsv csv csv_exact)
    elif [[ $COMP_CWORD == 2 && $("$program" "$verb" --help 2>/dev/null) == *' '?(\[)TABLE* ]]; then
        _lookupd_offer < <("$program" status --timeout 1 --retry 0 2>/dev/null |
            sed -E '1d; /^$/,$d; s/  .*//')
    fi
}

complete -o default -F _lookupd lookupd
complete -o default -F _lookupctl lookupctl
