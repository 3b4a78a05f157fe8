//! File sync, and hooks that run in containers.

use crate::observe::sync_rules::{in_pod, wait_for_sync};
use crate::observe::world::{IDLE, Site, pods, start_dev, with_real_node, write_services};
use crate::support::eventually;

const INFER: &str = "sync: {infer: ['site/**']}";

#[test]
#[ignore = "needs the real node"]
fn edits_reach_every_replica_and_every_later_container() {
    let project = with_real_node();
    write_services(&project, &["web"], INFER, "");
    project.edit("k8s/web.yaml", "replicas: 1", "replicas: 2");
    project.edit(
        "web/start.sh",
        "exec httpd -f -p 8080 -h /app/site",
        "httpd -p 8080 -h /app/site; until [ -e /end ]; do usleep 50000; done",
    );
    project
        .write("web/site/old/a.txt", "a")
        .write("web/site/old/b.txt", "b");
    let mut dev = start_dev(&project, "");
    let first = pods(&project, "web");

    let odd = "new dir/-rf $(x) 'é';&.txt";
    project
        .write("web/site/index.html", "web 2")
        .write(&format!("web/site/{odd}"), "odd");
    project
        .write_script("web/site/tool", "#!/bin/sh\n")
        .remove("web/site/old");
    let is_current = |pod: &String| {
        let list = "sh -c 'cd /app/site; cat index.html new*/*; ./tool && find . -type f | sort'";
        in_pod(&project, pod, list) == format!("web 2odd./index.html\n./{odd}\n./tool\n")
    };
    eventually("both pods to have the edits", || {
        first.iter().all(is_current)
    });

    in_pod(&project, &first[0], "touch /end");
    dev.wait_for("Synced earlier edits");
    assert!(is_current(&first[0]));
    project
        .kubectl("scale deployment/web --replicas 3")
        .succeeds();
    dev.wait_for("Synced earlier edits");
    let all = pods(&project, "web");
    assert!(
        all.len() == 3 && all.iter().all(is_current) && first.iter().all(|pod| all.contains(pod))
    );

    project.remove(&format!("web/site/{odd}"));
    eventually("the oddly named file to go", || {
        in_pod(
            &project,
            &first[1],
            "ls '/app/site/new dir' /end /app/start.sh",
        )
        .ends_with("dir:\n")
    });
    dev.stop().never_says("Rebuilding");
}

#[test]
#[ignore = "needs the real node"]
fn manual_rules_run_their_hooks_and_other_files_rebuild() {
    let project = with_real_node();
    let sync = r#"sync: {
        manual: [{src: 'site/*.html', strip: site/, dest: site/copy}],
        hooks: {
          before: [{host: {command: [sh, -c, 'echo "before $SKAFFOLD_FILES_ADDED_OR_MODIFIED"']}}],
          after: [{container: {command: [sh, -c, 'echo "after $(cat /app/site/copy/index.html)"; ! grep -q bad /app/site/copy/*']}}]}}"#;
    write_services(&project, &["web"], sync, "");
    let mut dev = start_dev(&project, "");
    let site = Site::of(&mut dev, "Service/web");

    project.write("web/site/index.html", "web 2");
    assert!(dev.wait_for("before ").ends_with("web/site/index.html"));
    dev.wait_for("[web] after web 2");
    wait_for_sync(&mut dev);
    assert_eq!([site.page("/"), site.page("/copy/")], ["web 1", "web 2"]);

    project.write("web/site/index.html", "bad");
    dev.wait_for("the hook failed in container web");
    dev.wait_for(IDLE);

    project.write("web/site/notes.txt", "notes");
    dev.wait_for("web/site/notes.txt matches no sync rule");
    site.wait_for("bad");
    assert_eq!(site.page("/notes.txt"), "notes");
}

#[test]
#[ignore = "needs the real node"]
fn where_sync_cannot_work_devloop_says_why_and_rebuilds() {
    let project = with_real_node();
    write_services(&project, &["bare", "locked"], INFER, "");
    project.edit(
        "bare/Dockerfile",
        "WORKDIR",
        "RUN rm \"$(which tar)\"\nWORKDIR",
    );
    project.edit(
        "k8s/locked.yaml",
        "readinessProbe:",
        "securityContext: {readOnlyRootFilesystem: true}\n          readinessProbe:",
    );
    let mut dev = start_dev(&project, "");
    for (name, reason) in [
        ("bare", "has no `tar`"),
        ("locked", "Read-only file system"),
    ] {
        project.write(&format!("{name}/site/index.html"), "rebuilt");
        let line = dev.wait_for("Rebuilding");
        assert!(line.contains(name) && line.contains(reason), "{line}");
        Site::of(&mut dev, &format!("Service/{name}")).wait_for("rebuilt");
    }
}

#[test]
#[ignore = "needs the real node"]
fn a_deploy_hook_runs_in_the_containers_that_it_names() {
    let project = with_real_node();
    let hooks = "deploy: {kubectl: {hooks: {after: [{container: {podName: 'web-*', command: [cat, site/index.html]}}]}}}";
    write_services(&project, &["web", "api"], "", hooks);
    project
        .devloop("run")
        .succeeds()
        .says("[web] web 1")
        .never_says("api 1");
    project.edit("devloop.yaml", "site/index.html", "absent");
    project
        .devloop("run")
        .fails()
        .says("the hook failed in container web")
        .says("exit code 1");
}
