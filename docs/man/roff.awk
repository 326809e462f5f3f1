# What both pages share: writing plain text as roff, and filling a template in. The other script
# reads the input, and defines section(name) for each line of the form @NAME@ in the template.

function escaped(text,    out, at) {
    while ((at = match(text, /[-\\'`]/))) {
        out = out substr(text, 1, at - 1) ESCAPES[substr(text, at, 1)]
        text = substr(text, at + 1)
    }
    return out text
}

function literal(line) {
    return (line ~ /^\./ ? "\\&" : "") escaped(line) "\n"
}

function bold(text) {
    return "\\fB" escaped(text) "\\fR"
}

# In a usage line, what is in capitals is a placeholder.
function usage(text) {
    text = escaped(text)
    gsub(/[A-Z]+/, "\\fI&\\fR", text)
    return text
}

# Filled text, in lines that are short enough for mandoc's taste.
function prose(text,    words, count, line, out, i) {
    count = split(text, words, " ")
    for (i = 1; i <= count; i++) {
        if (line != "" && length(escaped(line words[i])) > 72) {
            out = out literal(line)
            line = ""
        }
        line = line (line == "" ? "" : " ") words[i]
    }
    return out (line == "" ? "" : literal(line))
}

BEGIN {
    ESCAPES["-"] = "\\-"
    ESCAPES["\\"] = "\\e"
    ESCAPES["'"] = "\\(aq"
    ESCAPES["`"] = "\\(ga"
}

END {
    while ((getline line <template) > 0) {
        sub(/@VERSION@/, version, line)
        sub(/@DATE@/, date, line)
        if (line ~ /^@[A-Z_]+@$/)
            printf "%s", section(substr(line, 2, length(line) - 2))
        else
            print line
    }
}
