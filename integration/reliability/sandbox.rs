//! `devloop sandbox` gives a real, empty control plane and leaves nothing behind.

use std::os::unix::fs::symlink;

use nix::sys::signal::Signal;

use crate::support::{Exec, Project, children_of, eventually, find_tool, is_alive};

/// A project whose sandbox keeps its files in `tmp`.
fn project() -> Project {
    let mut project = Project::new();
    let temporary = project.path("tmp");
    fs_err::create_dir(&temporary).unwrap();
    project.env("TMPDIR", temporary);
    project
}

fn left_no_files(project: &Project) -> bool {
    fs_err::read_dir(project.path("tmp")).unwrap().count() == 0
}

#[test]
fn a_command_gets_an_empty_cluster_and_its_exit_code_is_kept() {
    let project = project();
    let run =
        project.devloop("sandbox -- sh -c 'kubectl get nodes,serviceaccounts -o name; exit 7'");
    let run = run.exits(7).says("no node");
    assert_eq!(run.stdout, "serviceaccount/default\n");
    assert!(left_no_files(&project));
}

#[test]
fn nothing_is_left_after_a_kill() {
    let project = project();
    let mut sandbox = project.start("sandbox -- sh -c 'echo holding; exec sleep 600'");
    sandbox.wait_for_anywhere("no node");
    sandbox.wait_for_anywhere("holding");
    let children = children_of(sandbox.id());
    assert!(children.len() >= 3, "{children:?}");
    sandbox.signal(Signal::SIGKILL);
    eventually("its processes to end", || {
        !children.iter().any(|(id, _)| is_alive(*id))
    });
    eventually("its files to go", || left_no_files(&project));
}

#[test]
fn ctrl_c_reaches_the_command_while_the_cluster_still_answers() {
    let mut project = project();
    for program in ["etcd", "kube-apiserver"] {
        symlink(find_tool(program).unwrap(), project.path(program)).unwrap();
    }
    // The programs come from KUBEBUILDER_ASSETS alone, so there are no controllers.
    project.env("KUBEBUILDER_ASSETS", ".");
    project.env("KUBECTL", find_tool("kubectl").unwrap());
    project.env("PATH", project.path("tmp"));
    project.write(
        "wait.sh",
        r#"
        trap '"$KUBECTL" run late --image=none; exit 3' INT
        echo waiting
        read -r _
        "#,
    );
    let mut sandbox = project.start("sandbox -- /bin/sh wait.sh");
    sandbox.wait_for_anywhere("kube-controller-manager was not found");
    sandbox.wait_for_anywhere("waiting");
    sandbox.ctrl_c();
    sandbox.wait_for("pod/late created");
    sandbox.finish().exits(3);
    assert!(left_no_files(&project));
}

#[test]
fn a_server_that_stops_is_reported_in_its_own_words() {
    let project = project();
    project
        .devloop("sandbox --apiserver-arg=--no-such-flag -- true")
        .fails()
        .says("kube-apiserver stopped")
        .says("unknown flag: --no-such-flag");
    assert!(left_no_files(&project));
}

#[test]
fn missing_programs_are_named_with_a_way_to_get_them() {
    let project = project();
    let mut command = project.command("sandbox -- /bin/sh");
    command.env_remove("KUBEBUILDER_ASSETS").env("PATH", "");
    command
        .run()
        .fails()
        .says("`etcd` and `kube-apiserver`")
        .says("conda-forge kubernetes-server etcd");
}

#[test]
fn a_user_limited_to_one_namespace_sees_no_other() {
    let project = Project::with_cluster();
    project.limit_to_namespace();
    let kubectl = |arguments| project.program("kubectl", arguments).run();
    kubectl("create configmap mine --from-literal a=b").succeeds();
    kubectl("get configmaps -n default")
        .fails()
        .says("Forbidden");
    assert_eq!(project.field("configmap/mine", "/data/a"), "b");
}
