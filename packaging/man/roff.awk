# What both writers of man pages share. They print to the file `out`.

function replace(string, old, new,    done, at) {
    while ((at = index(string, old)) > 0) {
        done = done substr(string, 1, at - 1) new
        string = substr(string, at + length(old))
    }
    return done string
}

# These would otherwise be typeset as other characters, and could not be pasted into a shell.
function escape(string) {
    string = replace(replace(string, "\\", "\\e"), "-", "\\-")
    string = replace(replace(string, "'", "\\(aq"), "\"", "\\(dq")
    return replace(replace(replace(string, "~", "\\(ti"), "^", "\\(ha"), "`", "\\(ga")
}

# Text in which `code` becomes bold.
function styled(string,    parts, count, i, done) {
    count = split(string, parts, "`")
    for (i = 1; i <= count; i++)
        done = done (i % 2 ? escape(parts[i]) : "\\fB" escape(parts[i]) "\\fR")
    return done
}

function put(line) {
    print line >out
    after_heading = line ~ /^\.S[HS]/
}

function put_text(line) {
    put(line ~ /^\./ ? "\\&" line : line)
}

# A term must be one line. It begins with a change of font, so that no checker asks to fold it.
function put_term(string) {
    put(".TP")
    put("\\fR" string)
}

function put_filled(string,    words, count, i, line) {
    count = split(string, words, " ")
    for (i = 1; i <= count; i++) {
        if (line != "" && length(line words[i]) > 76) {
            put_text(line)
            line = ""
        }
        line = line (line == "" ? "" : " ") words[i]
    }
    if (line != "")
        put_text(line)
}

function begin_paragraph() {
    if (!after_heading)
        put(".PP")
}

function put_literal(string,    lines, count, i) {
    begin_paragraph()
    put(".EX")
    count = split(string, lines, "\n")
    for (i = 1; i <= count; i++)
        put_text(escape(lines[i]))
    put(".EE")
}

function begin_page(name, section, purpose) {
    out = folder "/man" section "/" name "." section
    put(".TH " toupper(name) " " section " " date " \"" project " " version "\"")
    put(".nh")
    put(".ad l")
    put(".SH NAME")
    put_filled(escape(name) " \\- " escape(replace(purpose, "`", "")))
}

# `related` lists pages as "egress 1 egress-policy 5".
function end_page(related,    words, count, i) {
    put(".SH SEE ALSO")
    count = split(related, words, " ")
    for (i = 1; i < count; i += 2)
        put(".BR " escape(words[i]) " (" words[i + 1] ")" (i + 1 < count ? "," : ""))
    put(".PP")
    put_filled(styled("The pages under `docs/` are installed in `" docs "`, under the same prefix as " \
                      "this page. That is `/usr` for the package."))
    close(out)
}
