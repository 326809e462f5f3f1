/* libcustody's files: what they export and import, and how they find the program. */
#include "tests/support/harness.h"

#define RAN "Success: "

static void set_names(void)
{
    setenv("BUILT", built_path(".."), 1);
    setenv("HOSTS", built_path("hosts"), 1);
    unsetenv("CUSTODY_PROGRAM");
}

E2E(library_files, exactly_what_the_header_declares_is_exported)
{
    set_names();
    ok("grep -oP '^[a-z].*?\\Kcustody_\\w+(?=\\()' \"$HOSTS/custody.h\" | sort >declared");
    ok("nm -D --defined-only \"$BUILT/libcustody.so\" | awk '$2 != \"A\" { print $3 }' |"
       "sed 's/@@CUSTODY_[0-9.]*$/ versioned/' | sort | diff - <(sed 's/$/ versioned/' declared)");
    ok("nm -g --defined-only \"$BUILT/libcustody.a\" | awk 'NF == 3 { print $3 }' | sort |"
       "diff - declared");
    assert_has(output("readelf -d \"$BUILT/libcustody.so\""), "soname: [libcustody.so.1]");
}

E2E(library_files, nothing_rude_is_imported)
{
    set_names();
    assert_lacks(output("readelf -d \"$BUILT/libcustody.so\""), "curl");
    ok("nm -u \"$BUILT/libcustody.a\" | awk '{ print $2 }' >imports && grep -x posix_spawn "
       "imports");
    exits(1, "grep -Ex '(__)?(v?fork|clone|system|popen|_?exit|abort|assert_fail|raise|"
             "v?[fd]?printf|f?puts|fwrite|perror|std(out|err)|(set|put|unset|clear)env|chdir|"
             "signal|sigaction|sigprocmask|wait|curl_.*)(_chk)?' imports");
}

E2E(library_files, the_header_is_c89_and_cxx)
{
    set_names();
    write_file("use.c", "#include <custody.h>\nint main(void) { return !custody_version(); }\n");
    for (const char *const *as = (const char *const[]){"c -std=c89", "c++ -std=c++98", "c++", NULL};
         *as; as++) {
        ok("clang -x %s -Wall -Wextra -pedantic -Werror -I\"$HOSTS\" -c use.c", *as);
        ok("nm -u use.o | grep -w custody_version");
    }
}

/* The host's run path comes after LD_LIBRARY_PATH. The host changes directory before it starts. */
static const char *try_with_library_in(const char *folder)
{
    return output("LD_LIBRARY_PATH=%s \"$HOSTS/host\" try_program", folder);
}

E2E(library_files, a_moved_prefix_uses_its_own_program)
{
    set_names();
    ok("install -D -t prefix/lib \"$BUILT/libcustody.so.1\"");
    const char *complaint = try_with_library_in("prefix/lib");
    assert_has(complaint, "No such file or directory: cannot start /");
    assert_has(complaint, "/prefix/lib/../bin/custody");

    ok("install -D -t prefix/bin \"$BUILT/custody\" && mv prefix moved");
    cr_assert_str_eq(try_with_library_in("moved/lib"), RAN);
    ok("mkdir links && ln -s ../moved/lib/libcustody.so.1 links");
    cr_assert_str_eq(try_with_library_in("$PWD/links"), RAN);
}

E2E(library_files, the_option_comes_before_the_variable)
{
    set_names();
    setenv("CUSTODY_PROGRAM", "/absent/custody", 1);
    assert_has(output("\"$HOSTS/host\" try_program"), "cannot start /absent/custody");
    cr_assert_str_eq(output("\"$HOSTS/host\" try_program \"$BUILT/custody\""), RAN);
}

static const char *try_impostor(const char *script)
{
    write_file("impostor", text("#!/bin/sh\n%s\n", script));
    return output("chmod +x impostor && \"$HOSTS/host\" try_program \"$PWD/impostor\"");
}

#define HELLO(protocol)                                                                            \
    "echo '{\"event\":\"hello\",\"protocol\":" protocol ",\"version\":\"9.0\"}';"

E2E(library_files, a_mismatched_program_is_a_clear_error)
{
    set_names();
    assert_has(try_impostor(HELLO("2") "exec sleep 100"), "is custody 9.0 with protocol 2");
    assert_has(try_impostor("exit 125"), "did not answer as `custody serve`");
    assert_has(try_impostor("exec yes"), "did not answer as `custody serve`");
    assert_has(try_impostor("exec cat /dev/zero"), "did not answer as `custody serve`");
    assert_has(try_impostor(HELLO("1") "read -r _; echo '{'; exec cat >/dev/null"), "unreadable");
}

E2E(library_files, a_death_shows_while_another_process_holds_the_socket)
{
    set_names();
    assert_has(try_impostor(HELLO("1") "read -r _; sleep 100 & exit"), "without a receipt");
}

E2E(library_files, what_a_later_program_adds_is_skipped)
{
    set_names();
    const char *script = HELLO("1") "read -r _; echo '{\"event\":\"new\"}';"
                                    "echo '{\"event\":\"released\",\"new\":1,"
                                    "\"receipt\":{\"release\":{\"verified\":true}}}'";
    cr_assert_str_eq(try_impostor(script), RAN);
}
