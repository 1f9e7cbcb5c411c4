# Fills in a shell's template with the table of the program that help.awk read. Each row is
#
#     COMMAND|WORD|TAKES|MEANING
#
# COMMAND is empty before a subcommand is named. WORD is a flag, a subcommand, the number of an operand,
# * for all further operands, or -- if a workload's command line follows. TAKES is empty, or one of
# file, folder, program, variable, sandbox and text, or "=" and a list of words.

# The words of a list such as "runc, the default, crun or runsc", which ends the meaning.
function listed_in(meaning) {
    sub(/, the default/, "", meaning)
    sub(/ \([^)]*\)$/, "", meaning)
    if (!match(meaning, /(^|: | with )([-a-z0-9]+, )*[-a-z0-9]+,? or [-a-z0-9]+$/))
        return ""
    meaning = substr(meaning, RSTART)
    sub(/^(: | with )/, "", meaning)
    gsub(/,? or |, /, " ", meaning)
    return meaning
}

# The terms under a heading such as "Formats", for the value FORMAT.
function headed_by(p, value,    b, inside, words) {
    for (b = 1; b <= blocks[p]; b++) {
        if (kind[p, b] == "heading")
            inside = toupper(text[p, b]) ~ "^" value "(S|ES)?( |$)"
        else if (inside && term[p, b] ~ /^[a-z][-a-z0-9]*$/)
            words = words " " term[p, b]
    }
    return substr(words, 2)
}

function takes(p, flag, value, meaning,    words) {
    if (value == "")
        return ""
    if (flag == "--preset")
        return "=" presets
    if (flag == "--class")
        return "=" classes
    if (flag == "--env")
        return "variable"
    if (flag == "--sandbox" || (flag == "" && value == "NAME" && command[p] != "up"))
        return "sandbox"
    if (value ~ /^(FILE|PATH|LOG$|OLD$|NEW$)/)
        return "file"
    if (value == "DIR")
        return "folder"
    if (value == "PROG")
        return "program"
    if (value ~ /^[a-z]+\|/) {
        gsub(/\|/, " ", value)
        return "=" value
    }
    if (value ~ /^[A-Z]+$/ && (words = headed_by(p, value)) != "")
        return "=" words
    if ((words = listed_in(meaning)) != "" || (flag in choices && (words = choices[flag]) != ""))
        return "=" (choices[flag] = words)
    return "text"
}

function put_row(p, word, what, meaning) {
    gsub(/`/, "", meaning)
    gsub(/'/, "'\"'\"'", meaning)
    print "        '" command[p] "|" word "|" what "|" meaning "'"
}

function put_table(    p, f, i, count, names, more) {
    for (p = 2; p <= pages; p++)
        put_row(1, command[p], "", summary[command[p]])
    for (p = 1; p <= pages; p++) {
        for (f = 1; f <= flags[p]; f++)
            put_row(p, flag_name[p, f], takes(p, flag_name[p, f], flag_value[p, f], flag_meaning[p, f]),
                    flag_meaning[p, f])
        if (runs_workload[p])
            put_row(p, "--", "", "")
        count = p > 1 ? split(operands[p], names, " ") : 0
        for (i = 1; i <= count; i++) {
            more = sub(/\.\.\.$/, "", names[i])
            put_row(p, more ? "*" : i, takes(p, "", names[i], ""), names[i])
        }
    }
}

END {
    identifier = program
    gsub(/-/, "_", identifier)
    while ((getline line <template) > 0) {
        gsub(/@PROGRAM@/, program, line)
        gsub(/_IDENTIFIER/, "_" identifier, line)
        if (line ~ /@TABLE@/)
            put_table()
        else
            print line
    }
}
