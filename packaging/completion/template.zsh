#compdef @PROGRAM@
# Completion for @PROGRAM@ in zsh, made from its help.

_IDENTIFIER_sandboxes() {
    local -a rows=(${(f)"$(egress ls 2>/dev/null)"})
    compadd "$@" -- ${${rows[2,-1]}%% *}
}

_IDENTIFIER() {
    # COMMAND|WORD|TAKES|MEANING
    local -a table=(
        '@TABLE@'
    )
    local -a fields specs subcommands options
    local row command word action meaning
    if ((CURRENT > 2)) && [[ $words[2] != -* ]]; then
        command=$words[2]
        shift words
        ((CURRENT--))
    fi

    for row in ${(M)table:#$command\|*}; do
        fields=("${(@s:|:)row}")
        word=$fields[2] meaning=${(j:|:)fields[4,-1]}
        case $fields[3] in
        file) action=_files ;;
        folder) action='_files -/' ;;
        program) action='{_alternative "commands:command:_command_names -e" "files:file:_files"}' ;;
        variable) action='_parameters -g "*export*"' ;;
        sandbox) action=_IDENTIFIER_sandboxes ;;
        \=*) action="(${fields[3]#=})" ;;
        *) action='_guard "^-*"' ;;
        esac
        case $word in
        --)
            options=(-S -A '-*')
            specs+=('*:::command:_normal')
            ;;
        -*)
            meaning=${meaning:+"[${meaning//(#m)[\]\[:\\]/\\$MATCH}]"}
            if [[ -z $fields[3] ]]; then
                specs+=("$word$meaning")
            elif [[ $word == --* ]]; then
                specs+=("*$word=$meaning:value:$action")
            else
                specs+=("*$word$meaning:value:$action")
            fi
            ;;
        [a-z]*) subcommands+=("$word:$meaning") ;;
        *) specs+=("$word:${meaning//:/\\:}:$action") ;;
        esac
    done
    ((!$#subcommands)) || specs+=('1:command:{_describe command subcommands}')
    _arguments $options : $specs
}

_IDENTIFIER "$@"
