/* The .sh files of this folder, as strip.awk leaves them. Each file says what it is for.
 * Many are parts that C joins, so their shellcheck lines allow variables that another part sets or
 * reads. They also allow unquoted numbers and lists, and `ulimit -m`, which Linux shells have. */
#pragma once

extern const char apptainer_stop_script[];
extern const char daytona_wire_script[];
extern const char decode_arguments_script[];
extern const char docker_first_script[];
extern const char podman_drain_script[];
extern const char exec_dashed_script[];
extern const char kill_script[];
extern const char linger_script[];
extern const char modal_decode_input_script[];
extern const char modal_take_exports_script[];
extern const char pod_enter_script[];
extern const char pod_exec_script[];
extern const char pod_first_script[];
extern const char ssh_anchor_parts_script[];
extern const char ssh_anchor_search_script[];
extern const char ssh_check_machine_script[];
extern const char ssh_identify_script[];
extern const char ssh_join_script[];
extern const char ssh_look_for_processes_script[];
extern const char ssh_own_anchor_script[];
extern const char ssh_removal_script[];
extern const char ssh_send_to_users_script[];
extern const char ssh_shared_anchor_script[];
extern const char ssh_shared_hold_script[];
extern const char ssh_survey_script[];
extern const char ssh_upload_script[];
extern const char state_choose_script[];
extern const char state_enter_script[];
extern const char state_load_script[];
extern const char state_print_script[];
extern const char state_run_script[];
extern const char state_save_script[];
extern const char tool_files_script[];
extern const char wrapper_script[];
