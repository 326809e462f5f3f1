/* The list of attachments. They are prepared in this order. */

#include "supervisor/attach/agentenv.h"
#include "supervisor/attach/cleanup.h"
#include "supervisor/attach/docker.h"
#include "supervisor/attach/docker_watch.h"
#include "supervisor/attach/hooks.h"
#include "supervisor/attach/private.h"
#include "supervisor/attach/tmpdir.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/ready/container_ports.h"
#include "supervisor/ready/free_port.h"
#include "supervisor/ready/ready.h"
#include "supervisor/sandbox/sandboxing.h"
#include "supervisor/stack/stacking.h"

const struct attachment *const attachment_table[] = {
    &free_port_attachment, /* first, because it fills in the options that the others read */
    &docker_attachment,
    &container_ports_attachment,
    &tmpdir_attachment,
    &outputs_attachment,
    &agentenv_attachment,
    &sandbox_attachment,
    &exec_attachment,
    &private_attachment, /* after those that make folders, which it keeps visible */
    &cleanup_attachment, /* after tmpdir, whose folder it records */
    &ready_attachment,
    &stack_attachment,
    &hooks_attachment,        /* after all that a hook may use, and after --cleanup is recorded */
    &docker_watch_attachment, /* last, to look at the engine just before the command starts */
    NULL,
};
