# Writes egress-policy(5) from pages of the docs, each of which becomes a section. It knows the
# Markdown that they use: headings, paragraphs, lists, tables, code and links.

function inline(string,    link, label, target) {
    while (match(string, /\[[^][]+\]\([^)]+\)/)) {
        link = substr(string, RSTART + 1, RLENGTH - 2)
        label = substr(link, 1, index(link, "](") - 1)
        target = substr(link, length(label) + 3)
        sub(/#.*/, "", target)
        if (target != "" && !(target in included))
            label = label " (" (target ~ /:/ ? "" : "docs/") target ")"
        string = substr(string, 1, RSTART - 1) label substr(string, RSTART + RLENGTH)
    }
    return styled(string)
}

function flush() {
    put_filled(inline(pending))
    pending = ""
}

function cells_of(line, cells,    count, i) {
    count = split(replace(line, "\\|", "\001"), cells, / *\| */)
    for (i = 2; i < count; i++)
        cells[i - 1] = replace(cells[i], "\001", "|")
    return count - 2
}

# A terminal is too narrow for these tables, so each row becomes an entry of a list.
function put_row(    cells, i, labelled) {
    cells_of($0, cells)
    put_term(inline(cells[1]))
    for (i = 2; i <= columns; i++) {
        labelled = columns > 2 || titles[i] ~ / by$/
        if (i > 2)
            put(".br")
        put_filled(inline((labelled ? titles[i] ": " : "") cells[i]))
    }
}

BEGIN {
    for (i = 1; i < ARGC; i++) {
        page = ARGV[i]
        sub(/.*\//, "", page)
        included[page] = 1
    }
    begin_page("egress-policy", 5, "the file that says what a workload may reach")
}

/^```/ {
    flush()
    if (in_code)
        put_literal(substr(code, 2))
    in_code = !in_code
    code = ""
    next
}

in_code { code = code "\n" $0; next }

/^$/ || FNR == 1 { flush(); columns = 0 }

/^$/ { next }

sub(/^# /, "") { put(".SH " (NR == 1 ? "DESCRIPTION" : escape(toupper($0)))); next }

sub(/^##+ /, "") { put(".SS " inline($0)); next }

/^\|[-| :]+$/ { next }

/^\|/ {
    if (columns) {
        put_row()
        next
    }
    columns = cells_of($0, titles)
    if (titles[1] ~ /^`/) {
        begin_paragraph()
        put_filled(inline("The values of " titles[1] ", and " titles[2] ":"))
    }
    next
}

/^(-|[0-9]+\.) / {
    flush()
    put(".IP " ($1 == "-" ? "\\(bu" : $1) " 3")
    pending = substr($0, length($1) + 2)
    next
}

{
    if (pending == "")
        begin_paragraph()
    pending = pending " " $0
}

END {
    flush()
    end_page("egress 1 egress-run 1 canary 1")
}
