//! `dev --live` under a real kubelet.

use crate::live::series::{self, COMPILED, INTERPRETED};
use crate::live::{Dev, has_helper};
use crate::observe::world::{Site, pods, spare_port, with_real_node, write_services};
use crate::support::eventually;

#[test]
#[ignore = "needs the real node"]
fn the_example_is_updated_in_place_and_left_with_its_real_images() {
    let project = with_real_node();
    project.copy_example("live-update");
    for file in ["devloop.yaml", "k8s/script.yaml", "k8s/compiled.yaml"] {
        project.edit(file, "image: live-update-", "image: @ID@-");
    }
    for port in [8080, 8090] {
        let spare = format!("localPort: {}", spare_port());
        project.edit("devloop.yaml", &format!("localPort: {port}"), &spare);
    }
    let mut dev = Dev::start(project, "--live --cleanup=false");
    let names = ["script", "compiled"];
    let [script, compiled] =
        names.map(|it| Site::of(&mut dev.running, &format!("Deployment/{it}")));
    let first = names.map(|name| pods(&dev.project, name));

    dev.project
        .edit("script/server.sh", "the script", "an edit");
    dev.expect("script/server.sh is only copied");
    assert_eq!(script.page("/"), "Hello from an edit, as user 1000\n");
    dev.save("compiled/greeting.txt", "new", "is read by a build step");
    assert_eq!(compiled.page("/"), "NEW");

    // The signal reaches the program, whose end is the container's.
    let pod = &first[0][0];
    dev.project.kubectl(&format!("exec {pod} -- kill 1"));
    dev.expect("Brought the newest files");
    let exit = "/status/containerStatuses/0/lastState/terminated/exitCode";
    assert_eq!(dev.project.field(&format!("pod/{pod}"), exit), 143);
    let page = dev
        .project
        .kubectl(&format!("exec {pod} -- cat /tmp/site/index.html"));
    page.says("an edit");
    assert_eq!(names.map(|name| pods(&dev.project, name)), first);

    dev.running.stop().succeeds();
    assert!(!names.iter().any(|name| has_helper(&dev.project, name)));
    eventually("the real image to have the edit", || {
        let pod = &pods(&dev.project, "script")[0];
        let found = dev
            .project
            .kubectl(&format!("exec {pod} -- cat /app/server.sh"));
        !first[0].contains(pod) && found.stdout.contains("an edit")
    });
}

#[test]
#[ignore = "needs the real node"]
fn after_a_series_of_edits_an_interpreted_service_equals_a_fresh_build() {
    series::run(with_real_node(), INTERPRETED, 4, 7);
}

#[test]
#[ignore = "needs the real node"]
fn so_does_a_compiled_one_in_a_scratch_image() {
    series::run(with_real_node(), COMPILED, 5, 7);
}

#[test]
#[ignore = "needs the real node"]
fn where_files_cannot_be_written_devloop_says_why_and_rolls_out() {
    let cases = [
        (
            "locked",
            "securityContext: {readOnlyRootFilesystem: true}",
            "has a read-only root file system",
        ),
        (
            "strict",
            "securityContext: {runAsUser: 1000, allowPrivilegeEscalation: false}",
            "may not write the image's files",
        ),
        (
            "mounted",
            "volumeMounts: [{name: data, mountPath: /app/site/data}]",
            "has a volume at /app/site/data",
        ),
    ];
    let project = with_real_node();
    write_services(&project, &cases.map(|(name, ..)| name), "", "");
    for (name, field, _) in cases {
        let file = format!("k8s/{name}.yaml");
        project.edit(
            &file,
            "readinessProbe:",
            &format!("{field}\n          readinessProbe:"),
        );
        project.edit(
            &file,
            "containers:",
            "volumes: [{name: data, emptyDir: {}}]\n      containers:",
        );
        project.write(&format!("{name}/site/data/seed"), "1");
    }
    let mut dev = Dev::start(project, "--live");
    for (name, ..) in cases {
        dev.project.write(&format!("{name}/site/data/seed"), "2");
        dev.project
            .write(&format!("{name}/site/index.html"), "rolled out");
    }
    for (name, _, reason) in cases {
        dev.running
            .wait_for_anywhere(&format!("container {name} {reason}"));
        Site::of(&mut dev.running, &format!("Service/{name}")).wait_for("rolled out");
    }
    assert_eq!(
        cases.map(|(name, ..)| has_helper(&dev.project, name)),
        [false, false, true]
    );
}
