//! A working day on one cluster: two people, a broken service, and a Ctrl-C in the middle of a rollout.

use crate::observe::world::{IDLE, Site, pods, with_real_node, write_services};
use crate::support::eventually;

#[test]
#[ignore = "needs the real node"]
fn one_broken_service_and_an_interrupted_rollout_harm_nothing_else() {
    let project = with_real_node();
    write_services(&project, &["web", "mail"], "", "");
    project.kubectl("create namespace @ID@-other").succeeds();
    project
        .devloop("run -n @ID@-other --status-check=false")
        .succeeds();

    let start = project.read("mail/start.sh");
    project.write("mail/start.sh", "echo no $((6*7)) queues; exit 3\n");
    project.edit("k8s/mail.yaml", "readinessProbe:", "#");
    let mut dev = project.start("dev");
    dev.wait_for(IDLE);
    project.devloop("wait web").succeeds();
    assert_eq!(Site::of(&mut dev, "Service/web").page("/"), "web 1");
    (project.devloop("wait").exits(1)).says_in_order(&[
        "k8s/mail.yaml:8:1",
        "keeps crashing: it exited with code 3",
        "no 42 queues",
    ]);
    project.devloop("logs mail").succeeds().says("no 42 queues");

    let before = pods(&project, "web");
    project.write("mail/start.sh", start);
    project.devloop("restart web").succeeds();
    project.devloop("wait").succeeds();
    assert_eq!(Site::of(&mut dev, "Service/mail").page("/"), "mail 1");
    assert!(!pods(&project, "web").contains(&before[0]));

    project.write("web/site/index.html", "web 2");
    eventually("the rollout to begin", || {
        project.field("deployment/web", "/metadata/generation") == 3
    });
    dev.stop().succeeds();
    eventually("every pod to go", || project.list("all").is_empty());
    let theirs = project
        .devloop("status -n @ID@-other -o json")
        .succeeds()
        .json();
    let rows = theirs["services"].as_array().unwrap().iter();
    let ready = rows.filter(|row| row["rollout"]["detail"] == "1/1 ready");
    assert_eq!(ready.count(), 2, "{theirs:#}");
}
