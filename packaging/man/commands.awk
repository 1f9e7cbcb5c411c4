# Writes a page in section 1 for the program that help.awk read, and one for each subcommand.

# Flags are bold, and the words that stand for values are italic.
function synopsis(string,    done, word) {
    while (match(string, /[-A-Za-z][-A-Za-z0-9_]*/)) {
        word = substr(string, RSTART, RLENGTH)
        done = done escape(substr(string, 1, RSTART - 1)) (word ~ /^[A-Z]/ ? "\\fI" : "\\fB") \
               escape(word) "\\fR"
        string = substr(string, RSTART + RLENGTH)
    }
    return done escape(string)
}

function put_usage(string,    lines, count, i) {
    put(".SH SYNOPSIS")
    count = split(string, lines, "\n")
    for (i = 1; i <= count; i++) {
        if (i > 1 && index(lines[i], program) == 1)
            put(".br")
        put_filled(synopsis(lines[i]))
    }
}

function enter(name) {
    if (section != name)
        put(".SH " (section = name))
}

function put_heading(p, b) {
    if (text[p, b] ~ /^Examples?$/) {
        enter("EXAMPLES")
    } else if (text[p, b] ~ /^(Commands|Exit status)$/) {
        enter(toupper(text[p, b]))
    } else {
        enter(term[p, b + 1] ~ /^-/ ? "OPTIONS" : section ~ /^(OPTIONS|DESCRIPTION)$/ ? section : "NOTES")
        put(".SS " escape(text[p, b]))
    }
}

function put_block(p, b) {
    if (kind[p, b] == "heading") {
        put_heading(p, b)
    } else if (kind[p, b] == "literal") {
        put_literal(text[p, b])
    } else if (kind[p, b] == "prose") {
        begin_paragraph()
        put_filled(styled(text[p, b]))
    } else {
        if (term[p, b] ~ /^-/)
            enter("OPTIONS")
        put_term(synopsis(term[p, b]))
        put_filled(styled(text[p, b]))
    }
}

# A program's own page is named by the first sentence of its help.
function purpose_of(p,    sentence) {
    if (command[p] != "")
        return summary[command[p]]
    sentence = replace(text[p, 2], "\n", " ")
    sub(/\.( .*)?$/, "", sentence)
    return tolower(substr(sentence, 1, 1)) substr(sentence, 2)
}

function name_of(p) {
    return program (command[p] == "" ? "" : "-" command[p])
}

function related_to(p,    list, other) {
    if (p > 1)
        list = program " 1"
    else if (program != "egress")
        list = "egress 1"
    for (other = 2; p == 1 && other <= pages; other++)
        list = list " " name_of(other) " 1"
    return list " egress-policy 5"
}

END {
    for (p = 1; p <= pages; p++) {
        begin_page(name_of(p), 1, purpose_of(p))
        put_usage(text[p, 1])
        put(".SH " (section = "DESCRIPTION"))
        for (b = 2; b <= blocks[p]; b++)
            put_block(p, b)
        end_page(related_to(p))
    }
}
