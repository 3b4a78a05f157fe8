//! Where debuggers come from.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    ANNOTATION, container, programs, start_debug, without_nodes, write_dockerfile, write_project,
};
use crate::support::{Exec, Project, Registry, find_tool};

const INSTALLER: &str = "/spec/template/spec/initContainers/0/image";

fn delve() -> Vec<u8> {
    fs_err::read(find_tool("dlv").expect("dlv is missing: use integration/test")).unwrap()
}

/// Makes an x86-64 program claim to be for Arm, or the other way round.
fn for_other_processor(mut program: Vec<u8>) -> Vec<u8> {
    program[18] = if program[18] == 62 { 183 } else { 62 };
    program
}

fn run_debug(project: &Project, flags: &str) -> String {
    let debug = start_debug(project, &format!("--cleanup=false {flags}"));
    debug.stop().succeeds().output
}

#[test]
#[ignore = "needs Docker"]
fn only_a_delve_that_fits_the_program_is_added() {
    let project = without_nodes();
    programs::write_go(&project, "");
    let program = fs_err::read(project.path("app/ticker")).unwrap();
    fs_err::write(project.path("app/ticker"), for_other_processor(program)).unwrap();
    project.write("mac/dlv", "not for Linux");

    let output = run_debug(&project, "--debug-helpers=local --debugger-dir mac");
    assert!(
        output.contains("is not debugged: this machine has no Delve for linux/"),
        "{output}"
    );
    assert!(
        output.contains("mac/dlv is not a 64-bit Linux program"),
        "{output}"
    );
    assert_eq!(project.field("deployment/app", ANNOTATION), Value::Null);

    let output = run_debug(&project, "");
    assert!(output.contains("may be out of date or gone"), "{output}");
    assert!(output.contains("`/ticker` is optimised"), "{output}");
    let helper = project.field("deployment/app", INSTALLER);
    assert_eq!(helper, "gcr.io/k8s-skaffold/skaffold-debug-support/go");

    // The program itself stands in for a Delve that is linked statically.
    project.write_bytes(
        "other/dlv",
        fs_err::read(project.path("app/ticker")).unwrap(),
    );
    project.write_bytes("own/dlv", delve());
    run_debug(&project, "--debugger-dir own --debugger-dir other");
    assert_eq!(container(&project, "app")["command"][0], "/dbg/go/bin/dlv");
    assert_eq!(project.field("deployment/app", INSTALLER), Value::Null);
}

#[test]
#[ignore = "needs Docker"]
fn a_stripped_go_program_is_left_running() {
    let project = without_nodes();
    programs::write_go(&project, "'-ldflags=-s -w'");
    let output = run_debug(&project, "");
    assert!(
        output.contains("`/ticker` has no debug information"),
        "{output}"
    );
    assert_eq!(container(&project, "app")["command"], Value::Null);
}

#[test]
#[ignore = "needs Docker"]
fn the_layer_is_pushed_under_its_own_tag_and_is_the_same_each_time() {
    let (project, registry) = (without_nodes(), Registry::start());
    write_project(&project, "");
    write_dockerfile(&project, r#"ENTRYPOINT ["dotnet", "app.dll"]"#);
    project.write_bytes(
        "vsdbg/vsdbg",
        fs_err::read(find_tool("busybox").unwrap()).unwrap(),
    );
    project.write("vsdbg/1033/messages.dll", "hello");
    let flags = format!("--push -t v1 -d {} --debugger-dir vsdbg", registry.host);

    run_debug(&project, &flags);
    let image = container(&project, "app")["image"].take();
    assert!(
        image.as_str().unwrap().contains("-app:v1-debug@sha256:"),
        "{image}"
    );
    let read = format!(
        "run --rm --network=none --user=1000 --entrypoint=cat {image} /dbg/netcore/1033/messages.dll"
    );
    project
        .program("docker", &read)
        .run()
        .succeeds()
        .says("hello");
    assert!(run_debug(&project, &flags).contains("unchanged Deployment/app"));
}

#[test]
#[ignore = "needs Docker"]
fn a_debugpy_that_is_too_new_is_passed_over_and_the_setting_chooses_a_registry() {
    let mut project = without_nodes();
    write_project(&project, "");
    write_dockerfile(
        &project,
        "RUN ln -s sh /bin/python3.6\nCMD [\"python3.6\", \"a.py\"]",
    );
    project.put_first_on_path(Path::new(&programs::python_folder()));
    let output = run_debug(&project, "--debug-helpers=local");
    assert!(output.contains("and the image has 3.6"), "{output}");

    let set = "config set --global debug-helpers-registry mirror.test/debug";
    project.devloop(set).succeeds().never_says("warning");
    let output = run_debug(&project, "--protocols=jdwp,pydevd,dap");
    assert!(!output.contains("container main"), "{output}");
    assert_eq!(
        project.field("deployment/app", INSTALLER),
        "mirror.test/debug/python"
    );
    assert_eq!(
        container(&project, "app")["args"],
        json!([
            "/dbg/python/launcher",
            "--mode",
            "pydevd",
            "--port",
            "5678",
            "--",
            "python3.6",
            "a.py"
        ])
    );
}
