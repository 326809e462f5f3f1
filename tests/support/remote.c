#include "tests/support/remote.h"

void need_remote(bool has_custody)
{
    need_sshd();
    ok("mkdir -p remote/bin remote/tmp && ln -s $(type -P mark await %s) remote/bin",
       has_custody ? "custody" : "");
    if (!has_custody)
        require("! PATH=/usr/bin:/bin type custody", "needs a system with no custody in /usr/bin");
    write_file("ssh/login", "exec bash --norc -c \"$SSH_ORIGINAL_COMMAND\"\n");
    ok("echo \"command=\\\"cd $PWD && PATH=$PWD/remote/bin:/usr/bin:/bin TMPDIR=$PWD/remote/tmp "
       "exec sh ssh/login\\\" $(cat ssh/user.pub)\" > ssh/authorized");
    setenv("THERE", text("--host 127.0.0.1 --port %s", getenv("SSH_PORT")), 1);
}

void need_apptainer(void)
{
    setenv("PATH", text("%s:%s", getenv("PATH"), built_path("tools/apptainer/bin")), 1);
    setenv("APPTAINER_CONFIGDIR", output("echo $PWD/apptainer"), 1);
    require("apptainer --version && type busybox", "needs Apptainer and busybox-static");
    ok("mkdir -p root/{bin,etc,tmp,var/tmp,proc,sys,dev} && cp $(type -P busybox) root/bin && "
       "busybox --list | grep -vx busybox | "
       "python3 -c 'import os, sys\n"
       "for name in sys.stdin: os.symlink(\"busybox\", \"root/bin/\" + name.strip())' && "
       "touch root/etc/{passwd,group} && "
       "apptainer --silent build --sandbox image root");
    require("apptainer exec --no-privs --containall --writable-tmpfs image true",
            "Apptainer cannot make a container here");
}
