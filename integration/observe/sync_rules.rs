//! What sync rules do beyond copying: owners and modes, commands, and copying back.

use super::world::{IDLE, World, pods, start_dev, with_nodes, write_services};
use crate::support::{Project, Running, eventually};

pub fn in_pod(project: &Project, pod: &str, command: &str) -> String {
    project.kubectl(&format!("exec {pod} -- {command}")).stdout
}

#[track_caller]
pub fn wait_for_sync(dev: &mut Running) {
    dev.wait_for("sync ");
    dev.wait_for(IDLE);
}

/// The service `web`, whose files are all inferred, with more fields for `sync`.
fn web_with(fields: &str) -> World {
    let project = with_nodes();
    write_services(
        &project,
        &["web"],
        &format!("sync: {{infer: ['**'], {fields}}}"),
        "",
    );
    project
}

#[test]
#[ignore = "needs Docker"]
fn a_synced_file_has_the_owner_and_mode_that_a_build_gives_it() {
    let project = web_with("");
    let copies = "RUN mkdir -p /etc && echo app:x:1000:50::/:/bin/sh >/etc/passwd\nCOPY --chown=app --chmod=775 site site\nCOPY --chown=7:8 site/index.html .";
    project.edit("web/Dockerfile", "COPY site site", copies);
    let mut dev = start_dev(&project, "");
    let list = "sh -c 'stat -c \"%n %u:%g %a\" index.html $(find site | sort)'";

    project.write("web/site/new/deep/page", "new");
    wait_for_sync(&mut dev);
    project.write("web/site/index.html", "web 2");
    wait_for_sync(&mut dev);
    let first = pods(&project, "web");
    assert_eq!(in_pod(&project, &first[0], "cat index.html"), "web 2");
    let synced = in_pod(&project, &first[0], list);
    assert!(
        synced.contains("site/new/deep/page 1000:50 775"),
        "{synced}"
    );

    project.devloop("rebuild").succeeds();
    project.devloop("wait").succeeds();
    let rebuilt = pods(&project, "web").into_iter().find(|it| *it != first[0]);
    assert_eq!(synced, in_pod(&project, &rebuilt.unwrap(), list));
    dev.stop().never_says("Rebuilding");
}

#[test]
#[ignore = "needs Docker"]
fn a_command_follows_only_its_files_and_runs_in_later_containers_too() {
    let install = "echo installing; ! grep -q bad site/deps && cat site/deps >>installed";
    let project = web_with(&format!(
        "run: [{{when: ['site/deps'], command: [sh, -c, '{install}']}}]"
    ));
    let mut dev = start_dev(&project, "");
    let first = pods(&project, "web").remove(0);

    project.write("web/site/deps", "one,");
    wait_for_sync(&mut dev);
    project.write("web/site/index.html", "web 2");
    wait_for_sync(&mut dev);
    assert_eq!(in_pod(&project, &first, "cat installed"), "one,");

    project.write("web/site/deps", "bad");
    project
        .devloop("wait")
        .fails()
        .says("`sh` failed in container web");
    project.write("web/site/deps", "two,");
    project.devloop("wait").succeeds();
    assert_eq!(in_pod(&project, &first, "cat installed"), "one,two,");

    project
        .kubectl("scale deployment/web --replicas 2")
        .succeeds();
    dev.wait_for("Synced earlier edits");
    let later = pods(&project, "web").into_iter().find(|it| *it != first);
    assert_eq!(in_pod(&project, &later.unwrap(), "cat installed"), "two,");
}

#[test]
#[ignore = "needs Docker"]
fn files_come_back_but_never_over_a_local_edit_or_out_of_the_project() {
    // Its output differs each time, so a copy that set it off again would never end.
    let run =
        "run: [{when: ['site/*'], command: [sh, -c, 'echo locking; cat site/deps >>site/lock']}]";
    let back = "copyBack: [{src: site/lock}, {src: /app/out, dest: generated}]";
    let project = web_with(&format!("{run}, {back}"));
    let outside = tempfile::tempdir().unwrap();
    project
        .write("web/site/lock", "0")
        .write("web/generated/mine", "mine");
    std::os::unix::fs::symlink(outside.path(), project.path("web/generated/link")).unwrap();
    let mut dev = start_dev(&project, "");
    let pod = pods(&project, "web").remove(0);

    project.write("web/site/deps", "1");
    project.devloop("wait").succeeds();
    assert_eq!(project.read("web/site/lock"), "01");

    let generate =
        "mkdir -p out/a out/link; echo code >out/a/b; echo x >out/link/x; ln -s /bin out/bin";
    in_pod(&project, &pod, &format!("sh -c '{generate}'"));
    dev.wait_for_anywhere("Copied web/generated/a/b back");
    dev.wait_for_anywhere("link/x is not copied back: a link leads out of the project");
    assert_eq!(project.read("web/generated/a/b"), "code\n");

    project.write("web/generated/a/b", "edited here");
    in_pod(
        &project,
        &pod,
        "sh -c 'echo newer >out/a/b; echo more >out/c'",
    );
    dev.wait_for_anywhere("a/b is not copied back: it has changed here too");
    eventually("the other file", || {
        project.path("web/generated/c").exists()
    });
    assert_eq!(project.read("web/generated/a/b"), "edited here");
    assert_eq!(project.read("web/generated/mine"), "mine");
    assert!(
        project
            .path("web/generated/bin")
            .symlink_metadata()
            .is_err()
    );
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
    assert_eq!(project.read("web/site/lock"), "01");
    dev.stop().never_says("Rebuilding");
}

#[test]
fn a_copy_back_rule_that_leaves_the_project_is_refused() {
    for (rule, cause) in [
        (
            "{src: lock, dest: ../../elsewhere}",
            "`../../elsewhere` is outside the project",
        ),
        ("{src: /app/lock}", "an absolute `src` needs a `dest`"),
        ("{src: a/../../b}", "`copyBack` takes no `..` in `src`"),
    ] {
        let project = Project::new();
        write_services(
            &project,
            &["web"],
            &format!("sync: {{copyBack: [{rule}]}}"),
            "",
        );
        project
            .devloop("diagnose")
            .fails()
            .says(cause)
            .says("devloop.yaml:");
    }
}
