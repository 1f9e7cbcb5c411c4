# Makes pages of the docs into the Markdown of one man page. Run with -E.
1{
s/.*/# NAME\n\negress-policy - the file that says what a workload may reach\n\n# DESCRIPTION/
b
}
/^```/,/^```/b
s/^# .*/\n\U&/
# A link within these pages is left as its text, and any other gets its file's name.
s/\[([^][]+)\]\((policy\.md|inspection\.md|credentials\.md|git\.md|bodies\.md|presets\.md|locks\.md|#)[^)]*\)/\1/g
s/\[([^][]+)\]\(([^):#]+)(#[^)]*)?\)/\1 (docs\/\2)/g
