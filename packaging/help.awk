# Reads what a program prints for --help, in the file PROGRAM, and then what each of its subcommands
# prints, in PROGRAM.COMMAND. Another script writes the result out. A help text is laid out so:
#
#     Usage: PROGRAM COMMAND ...       up to the first empty line
#     Prose, which is not indented.    a paragraph that begins "Exit status:" is a section
#     Heading:
#       -f, --flag VALUE  meaning      two spaces end a term, and deeper lines continue its meaning
#       word              meaning
#     Examples:
#       kept as they are
#
# Page p has command[p], which is "" for the program's own page, and blocks 1 to blocks[p], each with
# a kind (usage, heading, prose, item or literal), a text and for an item its term. It also has flags
# 1 to flags[p], each with flag_name, flag_value and flag_meaning.

function add_block(new_kind, new_text) {
    last = ++blocks[pages]
    open = kind[pages, last] = new_kind
    text[pages, last] = new_text
}

function extend(separator, more) {
    text[pages, last] = text[pages, last] (text[pages, last] == "" ? "" : separator) more
}

function trim(string) {
    gsub(/^ +| +$/, "", string)
    return string
}

FNR == 1 {
    command[++pages] = FILENAME
    sub(/.*\//, "", command[pages])
    if (pages == 1)
        program = command[1]
    sub(/^[^.]*\.?/, "", command[pages])
    if (!sub(/^Usage: /, "")) {
        print FILENAME ": a help text must begin with \"Usage: \"" >"/dev/stderr"
        exit faulty = 1
    }
    heading = ""
    add_block("usage", $0)
    next
}

/^$/ { open = heading = ""; next }

open == "usage" { extend("\n", substr($0, 1, 7) ~ /^ *(or: *)?$/ ? substr($0, 8) : trim($0)); next }

/^[A-Z][^.]*(\([^)]*\))?:$/ && open != "prose" {
    add_block("heading", heading = substr($0, 1, length($0) - 1))
    next
}

/^[^ ]/ {
    if (sub(/^Exit status: /, ""))
        add_block("heading", "Exit status")
    if (open == "prose")
        extend("\n", $0)
    else
        add_block("prose", $0)
    next
}

/^    / && open == "item" && !/^     ? ?-/ { extend(" ", trim($0)); next }

heading !~ /^Example/ && (/^ +-/ || /[^ ]  +[^ ]/) {
    line = trim($0)
    gap = index(line "  ", "  ")
    add_block("item", trim(substr(line, gap)))
    term[pages, last] = substr(line, 1, gap - 1)
    if (heading == "Commands")
        summary[term[pages, last]] = text[pages, last]
    next
}

{
    if (open == "literal")
        extend("\n", substr($0, 3))
    else
        add_block("literal", substr($0, 3))
}

function add_flag(p, name, value, meaning,    f) {
    if ((p, name) in flag_at)
        return
    f = flag_at[p, name] = ++flags[p]
    flag_name[p, f] = name
    flag_value[p, f] = value
    flag_meaning[p, f] = meaning
    if (value != "")
        value_anywhere[name] = value
}

# "-p, --policy FILE" gives both flags a value. In a longer list, such as "-p FILE, --allow, --read",
# a bare flag has the value that it had on an earlier page.
function read_term(p, string, meaning,    parts, count, i, name, value) {
    count = split(string, parts, /, /)
    for (i = count; i >= 1; i--) {
        match(parts[i], /^-[-a-z0-9A-Z]+/)
        name = substr(parts[i], 1, RLENGTH)
        if (length(parts[i]) > RLENGTH)
            value = substr(parts[i], RLENGTH + 2)
        else if (i == count || name ~ /^--/)
            value = count > 2 && name in value_anywhere ? value_anywhere[name] : ""
        add_flag(p, name, value, meaning)
    }
}

# Notes the flags that only the usage shows, and in operands[p] the words that are no flag's value.
function read_usage(p, string,    words, count, i, name, value) {
    count = split(string, words, /[ \n]+/)
    for (i = 1; i <= count; i++) {
        name = words[i]
        gsub(/^[[(]+|[]).]+$/, "", name)
        if (name == "--") {
            runs_workload[p] = 1
            i += 2
        } else if (name ~ /^-/) {
            value = words[i] !~ /[])]\.*$/ && words[i + 1] ~ /^\[*[A-Za-z]/ ? words[++i] : ""
            sub(/[]).]+$/, "", value)
            add_flag(p, name, value, "")
        } else if (name ~ /^[A-Z]/ && name !~ /^(OPTIONS|POLICY|WHO|FILTER)$/) {
            operands[p] = operands[p] " " name (words[i] ~ /\.\.\./ ? "..." : "")
        }
    }
}

END {
    if (faulty)
        exit 1
    for (p = 1; p <= pages; p++) {
        for (b = 1; b <= blocks[p]; b++)
            if (term[p, b] ~ /^-/)
                read_term(p, term[p, b], text[p, b])
        read_usage(p, text[p, 1])
        add_flag(p, "--help", "", "print the help")
        add_flag(p, "--version", "", "print the version")
    }
}
