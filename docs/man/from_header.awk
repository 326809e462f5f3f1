# The parts of custody(3) that come from custody.h. Its first comment is the overview. A later one
# describes the declarations under it or, with a blank line there, begins a part of the page.

function verbatim(lines) {
    return ".EX\n" lines ".EE\n"
}

# The comment from paragraph `first` on. An indented paragraph keeps its lines.
function described(first, opening, between,    out, i) {
    for (i = first; i <= paragraphs; i++)
        out = out (i == first ? opening : between) \
            (i in shown ? verbatim(shown[i]) : prose(said[i]))
    return out
}

function read_comment(line) {
    in_comment = !sub(/ ?\*\/$/, "", line)
    line = substr(line, 4)
    if (line == "")
        paragraphs++
    else if (line ~ /^    /)
        shown[paragraphs] = shown[paragraphs] literal(substr(line, 5))
    else
        said[paragraphs] = said[paragraphs] " " line
}

function finish_block() {
    if (paragraphs && overview == "")
        overview = described(2, "", ".PP\n")
    else if (paragraphs && declared == "")
        functions = functions ".SS" said[1] "\n" described(2, "", ".PP\n")
    else if (paragraphs)
        functions = functions (functions == "" || functions ~ /\.SS [^\n]*\n$/ ? "" : ".PP\n") \
            ".nf\n" declared ".fi\n.RS\n" described(1, "", ".PP\n") ".RE\n"
    paragraphs = 0
    declared = ""
    split("", said)
    split("", shown)
}

/^\/\*/ { paragraphs = 1; read_comment($0); next }
in_comment { read_comment($0); next }
/^$/ { finish_block(); next }
/^#/ { next }
{ declared = declared bold($0) "\n" }

function section(name) {
    return name == "OVERVIEW" ? overview : functions
}
