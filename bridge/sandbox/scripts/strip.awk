# Prints a script as it is sent: without comment lines, blank lines and indentation.
#
# A script with the comment "# Sent as one line." is also joined, and gets no final line end. In
# such a script, a comment needs a line of its own, and a case pattern shares its command's line.
# A script that begins "# custody-" is recognised by that text while it runs, and is left as it is.

NR == 1 && /^# custody-/ { verbatim = 1 }
verbatim { print; next }

/^# Sent as one line\./ { one_line = 1 }
{ sub(/^[ \t]+/, "") }
/^(#|$)/ { next }
!one_line { print; next }

{
    printf "%s%s", separator, $0
    separator = /(^| )(do|then|else|in|[{(])$/ || /(;;|[&|])$/ ? " " : "; "
}
