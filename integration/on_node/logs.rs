//! Containers' logs.

use crate::observe::world::{start_dev, with_real_node, write_services};

#[test]
#[ignore = "needs the real node"]
fn init_containers_sidecars_and_restarts_are_shown_but_no_stranger() {
    let project = with_real_node();
    write_services(&project, &["web"], "", "");
    let others = r#"initContainers: [{name: setup, image: '@ID@-web', command: [echo, prepared]}]
      containers:
        - name: helper
          image: '@ID@-web'
          command: [sh, -c, 'echo run begins; until [ -e /end ]; do usleep 50000; done; echo last words >&2; exit 7']"#;
    project.edit("k8s/web.yaml", "containers:", others);
    let mut dev = start_dev(&project, "");
    for line in [
        "[setup] prepared",
        "[web] web has started",
        "[helper] run begins",
    ] {
        dev.wait_for_anywhere(line);
    }

    // The same image and labels, in the same namespace.
    let image = project.field("deployment/web", "/spec/template/spec/containers/0/image");
    let stranger =
        format!("run stranger --image {image} --labels app=web --restart Never -- echo not ours");
    project.kubectl(&stranger).succeeds();
    project
        .kubectl("wait pod/stranger --for jsonpath={.status.phase}=Succeeded")
        .succeeds();
    project.kubectl("delete pod/stranger").succeeds();

    project.kubectl("exec deployment/web -c helper -- touch /end");
    dev.wait_for("[helper] last words");
    dev.wait_for("[helper] run begins");
    dev.wait_for_anywhere("exited with code 7");
    let output = dev.stop().never_says("not ours").output;
    let counts = ["prepared", "run begins", "last words"].map(|text| output.matches(text).count());
    assert_eq!(counts, [1, 2, 1], "{output}");
}

#[test]
#[ignore = "needs the real node"]
fn run_tails_in_the_chosen_style_and_keeps_control_codes_from_the_terminal() {
    let project = with_real_node();
    let style =
        "deploy: {kubectl: {}, logs: {prefix: podAndContainer, jsonParse: {fields: [message]}}}";
    write_services(&project, &["web"], "", style);
    let lines = r#"echo '{"time": 1, "message": "from json"}'; printf 'a\033]0;title\007\033[2Jb \377 end\n'"#;
    project.edit("web/start.sh", "echo 'web has started'", lines);
    let mut run = project.start("run --tail");
    let line = run.wait_for("from json");
    assert!(
        line.starts_with("[web-") && line.ends_with(" web] message: from json"),
        "{line}"
    );
    run.wait_for("b \u{fffd} end");
    run.stop().never_says("\u{1b}").never_says("\u{7}");
    assert!(project.exists("deployment/web"));
}
