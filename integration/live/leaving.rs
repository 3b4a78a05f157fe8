//! What stays in the cluster when `dev --live` ends, or when someone else deploys meanwhile.

use nix::sys::signal::Signal;

use super::{Dev, has_helper, pod_statuses};
use crate::observe::world::{pods, with_stand_in, write_services};
use crate::support::{Exec, Project, eventually};

const INDEX: &str = "web/site/index.html";

#[track_caller]
fn wait_for_page(project: &Project, text: &str) {
    eventually(&format!("every pod to have {text:?}"), || {
        let has_it = |pod: &String| {
            let page = project.kubectl(&format!("exec {pod} -- cat site/index.html"));
            page.stdout == text
        };
        let all = pods(project, "web");
        !all.is_empty() && all.iter().all(has_it)
    });
}

#[test]
#[ignore = "needs Docker"]
fn a_deployment_that_stays_gets_the_real_image_of_what_it_ran() {
    let mut dev = Dev::of_web("--live --cleanup=false", |_| {});
    dev.save(INDEX, "web 2", "with no build");
    dev.running.stop().succeeds().says("without the helper");
    assert!(!has_helper(&dev.project, "web"));
    wait_for_page(&dev.project, "web 2");
    let generation = || dev.project.field("deployment/web", "/metadata/generation");
    let before = generation();
    dev.project.devloop("run").succeeds();
    assert_eq!(generation(), before);

    // A `dev` that `run` has taken over from does not clean up, and a pause keeps an edit back.
    let mut dev = Dev::start(dev.project, "--live");
    dev.project.devloop("run").succeeds();
    dev.save(INDEX, "web 3", "no running container has its image");
    assert!(has_helper(&dev.project, "web"));
    dev.project.remove(INDEX).write("web/site/other", "");
    dev.expect("from a build");
    dev.project.devloop("pause").succeeds();
    dev.project.write(INDEX, "held");
    dev.project.devloop("wait").fails();
    dev.running.stop().succeeds().says("without the helper");
    assert!(!has_helper(&dev.project, "web"));
    wait_for_page(&dev.project, "");
}

#[test]
#[ignore = "needs Docker"]
fn after_a_kill_the_status_says_so_and_the_next_dev_starts_afresh() {
    let mut dev = Dev::of_web("--live", |_| {});
    dev.save(INDEX, "web 2", "with no build");
    dev.running.signal(Signal::SIGKILL);
    dev.running.finish();
    assert_eq!(pod_statuses(&dev.project)[0]["patched"], true);

    dev.project.write(INDEX, "web 1");
    let dev = Dev::start(dev.project, "--live");
    wait_for_page(&dev.project, "web 1");
    dev.running.stop().succeeds();
}

#[test]
#[ignore = "needs Docker"]
fn new_pods_get_the_updates_and_a_deploy_by_someone_else_is_not_patched() {
    let project = with_stand_in();
    write_services(&project, &["web"], "", "");
    let mut dev = Dev::start(project, "--live --cleanup=false");
    dev.save(INDEX, "web 2", "with no build");
    let variable = "env: [{name: A, value: b}]\n          readinessProbe";
    dev.project.edit("k8s/web.yaml", "readinessProbe", variable);
    dev.expect("Brought the newest files");
    wait_for_page(&dev.project, "web 2");

    let theirs = "build -q -t @ID@-theirs --build-arg BASE_IMAGE web";
    dev.project.program("docker", theirs).run().succeeds();
    let deploy_theirs = |dev: &Dev| {
        (dev.project
            .kubectl("set image deployment/web web=@ID@-theirs"))
        .succeeds();
        eventually("our pods to go", || {
            let pods = dev.project.list("pods");
            !serde_json::json!(pods).to_string().contains("devloop-live")
        });
    };
    deploy_theirs(&dev);
    dev.save(INDEX, "web 3", "no running container has its image");
    wait_for_page(&dev.project, "web 3");
    deploy_theirs(&dev);
    dev.running
        .stop()
        .succeeds()
        .never_says("without the helper");
    wait_for_page(&dev.project, "web 2");
}
