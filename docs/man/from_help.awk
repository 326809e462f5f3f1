# The parts of custody(1) that come from the tables. The input is each command's --help.

/^Usage: custody / {
    command = $3
    form = bold("custody " command) usage(substr($0, length("Usage: custody " command) + 1))
    synopsis = synopsis (synopsis == "" ? "" : ".br\n") form "\n"
    part = "summary"
    next
}
/^Options:/ { part = "options"; next }
/^Exit status/ {
    part = statuses == "" || command == "batch" ? "statuses" : "repeated"
    if (command == "batch")
        statuses = statuses ".PP\nFor a batch, the first that applies:\n"
    next
}
/^$/ { part = part == "options" ? "notes" : part; next }

part == "summary" { commands = commands ".TP\n" form "\n" prose($0) }

part == "options" {
    if (!($0 in takers))
        options[++option_count] = $0
    takers[$0] = takers[$0] (takers[$0] == "" ? "" : ", ") command
}

part == "statuses" {
    if ($0 ~ /^  [^ ]/) {
        match($0, /[^ ]  /)
        label = substr($0, 3, RSTART - 2)
        $0 = substr($0, RSTART + 1)
        statuses = statuses ".TP\n" bold(label) "\n"
    }
    statuses = statuses prose($0)
}

# One space parts an option from its placeholder; a flag has more after it.
function option(line,    name, value) {
    match(line, /--[a-z0-9-]+/)
    name = substr(line, RSTART, RLENGTH)
    line = substr(line, RSTART + RLENGTH)
    if (match(line, /^ ?[^ ]+/)) {
        value = substr(line, 1, RLENGTH)
        line = substr(line, RLENGTH + 1)
    }
    return ".TP\n" bold(name) usage(value) "\n" prose(line)
}

# Each option once, under the commands that take it.
function grouped_options(    out, done, group, i, j) {
    for (i = 1; i <= option_count; i++) {
        group = takers[options[i]]
        if (done[group]++)
            continue
        out = out ".SS For " group "\n"
        for (j = i; j <= option_count; j++)
            if (takers[options[j]] == group)
                out = out option(options[j])
    }
    return out
}

function section(name) {
    if (name == "SYNOPSIS")
        return synopsis
    if (name == "COMMANDS")
        return commands
    return name == "OPTIONS" ? grouped_options() : statuses
}
