#include "tests/support/docker_box.h"

void assert_no_container(void)
{
    cr_assert_str_empty(output(CONTAINERS));
}

void remove_own_image(void)
{
    sh("docker rmi $OWN_IMAGE");
}

void make_layer_with_only_sh(void)
{
    ok("mkdir -p root/bin && echo $TAG >root/tag && cp $(type -P dash) root/bin/sh && "
       "cp -L --parents $(ldd root/bin/sh | grep -o '/[^ ]*') root && tar -C root -cf layer.tar .");
}
