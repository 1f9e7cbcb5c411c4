# shellcheck shell=bash
# Completion for @PROGRAM@ in bash, made from its help. It works with or without bash-completion.

# Offers what a row's third field names, for the text $2.
_IDENTIFIER_offer() {
    local -a how
    case $1 in
    file) how=(-f) ;;
    folder) how=(-d) ;;
    program) how=(-c) ;;
    variable) how=(-e) ;;
    sandbox) how=(-W "$(egress ls 2>/dev/null | sed '1d; s/ .*//')") ;;
    =*) how=(-W "${1#=}") ;;
    *) return 0 ;;
    esac
    case $1 in
    file | folder | program) compopt -o filenames ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${how[@]}" -- "$2")
}

_IDENTIFIER() {
    # COMMAND|WORD|TAKES|MEANING
    local -a table=(
        '@TABLE@'
    )
    local -A takes=()
    local -a words=() starts=()
    local row word command='' flag='' operand=1 names='' flags='' rest=$COMP_LINE i
    COMPREPLY=()

    # Bash splits words at = and :, as in --log=FILE and HOST:PORT. This joins them again.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if ((i > 0)) && [[ $rest != [[:space:]]* ]]; then
            words[-1]+=$word
        else
            words+=("$word") starts+=("$i")
        fi
        rest=${rest#*"$word"}
    done
    ((${#words[@]} > 2)) && [[ ${words[1]} != -* ]] && command=${words[1]}

    for row in "${table[@]}"; do
        [[ $row == "$command|"* ]] || continue
        row=${row#*|} word=${row%%|*} row=${row#*|}
        takes[:$word]=${row%%|*}
        case $word in
        -?*) flags+=" $word" ;;
        [a-z]*) names+=" $word" ;;
        esac
    done

    for ((i = ${#command} ? 2 : 1; i < ${#words[@]}; i++)); do
        word=${words[i]}
        if [[ -z $flag && -n ${takes[:--]+set} ]]; then
            [[ $word == -- ]] && ((i + 1 < ${#words[@]})) && i=$((i + 1)) word=''
            if [[ $word != -* ]]; then
                if declare -F _command_offset >/dev/null; then
                    _command_offset "${starts[i]}"
                elif ((i + 1 == ${#words[@]})); then
                    _IDENTIFIER_offer program "$2"
                else
                    _IDENTIFIER_offer file "$2"
                fi
                return
            fi
        fi
        if ((i + 1 == ${#words[@]})); then
            break
        elif [[ -n $flag ]]; then
            flag=''
        elif [[ $word != -* ]]; then
            operand=$((operand + 1))
        elif [[ -n ${takes[:$word]-} ]]; then
            flag=$word
        fi
    done

    word=${words[-1]}
    row=${takes[:$operand]-${takes[':*']-}}
    if [[ -n $flag ]]; then
        _IDENTIFIER_offer "${takes[:$flag]}" "$2"
    elif [[ $word == -*=* ]]; then
        _IDENTIFIER_offer "${takes[:${word%%=*}]-}" "$2"
    elif [[ $word == -* || -z $names$row ]]; then
        _IDENTIFIER_offer "=$flags" "$2"
    else
        _IDENTIFIER_offer "${row:-=$names}" "$2"
    fi
}

complete -F _IDENTIFIER @PROGRAM@
