//! Which way an edit takes, and what `wait` and `status` say of it.

use super::series::{self, COMPILED, INTERPRETED};
use super::{Dev, has_helper, pod_statuses};
use crate::observe::world::{with_nodes, with_stand_in, write_services};
use crate::support::{Project, Registry, eventually};

const INDEX: &str = "web/site/index.html";
const COPIED: &str = "Updating @ID@-web with no build";
const BUILT: &str = "Updating @ID@-web from a build";

fn add_step(project: &Project, step: &str) {
    project.edit("web/Dockerfile", "CMD", &format!("{step}\nCMD"));
}

#[test]
#[ignore = "needs Docker"]
fn an_edit_takes_the_cheapest_way_that_is_true_to_the_dockerfile() {
    let mut dev = Dev::of_web("--live", |project| {
        let steps = "COPY word /word\nRUN tr a-z A-Z </word >/built\nCOPY --chown=7:8 --chmod=640 site site";
        project.edit("web/Dockerfile", "COPY site site", steps);
        add_step(project, "COPY last/ site/");
        project
            .write("web/word", "one")
            .write("web/last/both.txt", "last");
        project.write("web/site/both.txt", "site");
    });
    let first = dev.pods();
    assert_eq!(pod_statuses(&dev.project)[0]["patched"], false);

    dev.save(INDEX, "web 2", &format!("{COPIED}: {INDEX} is only copied"));
    dev.running.wait_for("[web] web has started");
    assert_eq!(dev.page(), "web 2");
    dev.save("web/site/new.txt", "new", COPIED);
    assert_eq!(dev.in_pod("stat -c %u:%g:%a site/new.txt"), "7:8:640\n");
    eventually("the status", || {
        pod_statuses(&dev.project)[0]["patched"] == true
    });
    (dev.project.devloop("status")).says(&format!("patched files run in {}", first[0]));

    dev.save(
        "web/word",
        "two",
        &format!("{BUILT}: web/word is read by a build step"),
    );
    assert_eq!(dev.in_pod("cat /built"), "TWO");
    dev.save(
        "web/site/both.txt",
        "hidden",
        "changes no file in the image",
    );
    dev.project.remove("web/last/both.txt");
    dev.expect(&format!("{BUILT}: web/last/both.txt is gone"));
    assert_eq!(dev.in_pod("cat site/both.txt"), "hidden");

    dev.save("web/word", "one", BUILT);
    dev.save(INDEX, "web 1", COPIED);
    assert_eq!(dev.in_pod("cat /built site/index.html"), "ONEweb 1");
    assert_eq!(dev.pods(), first);

    add_step(&dev.project, "ENV MOOD=fine");
    dev.expect("Rolling out @ID@-web: its environment has changed");
    assert_ne!(dev.pods(), first);
    dev.save(INDEX, "web 3", COPIED);
    assert_eq!(dev.in_pod("echo $MOOD; cat site/index.html"), "fine\nweb 3");
}

#[test]
#[ignore = "needs Docker"]
fn a_broken_build_test_or_program_is_reported_and_the_next_save_mends_it() {
    let project = with_nodes();
    let test = "test: [{image: '@ID@-web', custom: [{command: 'docker run --rm $IMAGE sh -c \"! grep untested /word && test ! -e /.devloop\"'}]}]";
    write_services(&project, &["web"], "live: restart", test);
    let steps = "COPY word /word\nRUN ! grep broken /word\nCOPY start.sh .";
    project.edit("web/Dockerfile", "COPY start.sh .", steps);
    project.write("web/word", "one");
    let mut dev = Dev::start(project, "");
    let (first, start) = (dev.pods(), dev.project.read("web/start.sh"));

    for word in ["broken", "untested"] {
        dev.project.write("web/word", word);
        dev.project.devloop("wait").fails();
        // A later edit does not go out around the broken one.
        dev.project.write(INDEX, word);
        dev.project.devloop("wait").fails();
        assert_eq!(dev.in_pod("cat /word"), "one");
    }
    dev.save("web/word", "one", BUILT);
    assert_eq!(dev.page(), "untested");
    dev.project
        .devloop("status")
        .succeeds()
        .never_says("failed");

    dev.project.write("web/start.sh", "echo oops; exit 7");
    dev.project
        .devloop("wait")
        .fails()
        .says("exited with code 7");
    dev.running.wait_for_anywhere("[web] oops");
    eventually("the status", || {
        pod_statuses(&dev.project)[0]["failing"] == true
    });
    dev.project
        .write("web/start.sh", format!("sleep 1; {start}"));
    dev.settle();
    assert_eq!(dev.page(), "untested");
    assert_eq!(dev.pods(), first);
    assert_eq!(pod_statuses(&dev.project)[0]["restarts"], 0);
}

#[test]
#[ignore = "needs Docker"]
fn a_program_that_reloads_by_itself_keeps_running() {
    let project = with_nodes();
    write_services(&project, &["web"], "", "");
    (project.devloop("dev --live-mode wev=reload").fails()).says("no artifact is named `wev`");
    let flags = project.expand("--live-mode @ID@-web=reload");
    let mut dev = Dev::start(project, &flags);
    let program = dev.in_pod("pidof httpd");
    dev.save(INDEX, "web 2", COPIED);
    assert_eq!(
        (dev.page(), dev.in_pod("pidof httpd")),
        ("web 2".into(), program)
    );
}

#[test]
#[ignore = "needs Docker"]
fn another_builder_is_told_not_to_push_and_its_files_are_compared() {
    let project = with_stand_in();
    let build = "test $PUSH_IMAGE = false && docker build -q -t $IMAGE --build-arg BASE_IMAGE .";
    let custom = format!("docker: null, custom: {{buildCommand: '{build}'}}");
    write_services(&project, &["web"], &custom, "");
    let registry = Registry::start();
    let flags = format!("--live --push --default-repo {}", registry.host);
    let mut dev = Dev::start(project, &flags);
    let first = dev.pods();
    dev.save(INDEX, "web 2", &format!("{BUILT}: it has no Dockerfile"));
    assert_eq!((dev.page(), dev.pods()), ("web 2".into(), first));
    assert_eq!(dev.running.output().matches("pushing").count(), 1);
}

#[test]
#[ignore = "needs Docker"]
fn a_chart_that_states_a_command_gets_the_helper_and_loses_it_again() {
    let mut dev = Dev::of_web("--live --cleanup=false", |project| {
        let command = "command: [sh, start.sh]\n          ports:";
        project.edit(
            "k8s/web.yaml",
            "  ports: [{name",
            &format!("  {command} [{{name"),
        );
        project.write("chart/templates/web.yaml", project.read("k8s/web.yaml"));
        project.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        );
        let release = "deploy: {helm: {releases: [{name: web, chartPath: chart}]}}";
        project.edit(
            "devloop.yaml",
            "manifests:\n  rawYaml:\n  - k8s/*.yaml",
            release,
        );
    });
    let first = dev.pods();
    dev.project
        .edit("web/start.sh", "has started", "has restarted");
    dev.expect("[web] web has restarted");
    assert_eq!(dev.pods(), first);
    dev.project
        .devloop("render --digest-source=tag")
        .succeeds()
        .never_says(".devloop/")
        .never_says("devloop-live");
    dev.running.stop().succeeds();
    assert!(!has_helper(&dev.project, "web"));
}

#[test]
#[ignore = "needs Docker"]
fn sync_rules_come_first_and_may_restart_the_program() {
    let project = with_nodes();
    write_services(
        &project,
        &["web"],
        "sync: {infer: ['site/**'], restart: true}",
        "",
    );
    let mut dev = Dev::start(project, "--live");
    let (first, program) = (dev.pods(), dev.in_pod("pidof httpd"));
    dev.save(INDEX, "web 2", &format!("{INDEX} in "));
    assert_ne!(dev.in_pod("pidof httpd"), program);
    assert!(!dev.running.output().contains("Updating"));
    dev.project
        .edit("web/start.sh", "has started", "has restarted");
    dev.expect(COPIED);
    assert_eq!((dev.page(), dev.pods()), ("web 2".into(), first));
}

#[test]
#[ignore = "needs Docker"]
fn a_restart_after_a_sync_needs_no_live_updates() {
    let project = with_nodes();
    write_services(
        &project,
        &["web"],
        "sync: {infer: [start.sh], restart: true}",
        "",
    );
    let mut dev = Dev::start(project, "");
    let first = dev.pods();
    dev.project
        .edit("web/start.sh", "has started", "has restarted");
    dev.expect("[web] web has restarted");
    assert_eq!(dev.pods(), first);
    dev.save(INDEX, "web 2", "matches no sync rule");
    assert_ne!(dev.pods(), first);
}

#[test]
#[ignore = "needs Docker"]
fn an_init_container_or_a_policy_means_rollouts_and_is_named_once() {
    let project = with_nodes();
    write_services(&project, &["web", "api"], "", "");
    let init =
        "initContainers: [{name: init, image: @ID@-api, command: ['true']}]\n      containers:";
    project.edit("k8s/api.yaml", "containers:", init);
    project.apply_policy(
        "{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}",
        r#"{expression: "!object.spec.template.spec.containers[0].image.matches('-web:.*-live')"}"#,
        "Deny",
    );
    eventually("the policy", || {
        let create = project.kubectl("create deployment a --image a-web:a-live --dry-run=server");
        create.stderr.contains("denied")
    });
    let mut dev = Dev::start(project, "--live");
    for text in ["2", "3"] {
        dev.project
            .write(INDEX, text)
            .write("api/site/index.html", text);
        dev.settle();
        assert_eq!(dev.page(), text);
    }
    assert!(!has_helper(&dev.project, "web") && !has_helper(&dev.project, "api"));
    dev.project.kubectl("delete -f policy.yaml").succeeds();
    let output = dev.running.stop().output;
    for reason in [
        "web on every edit: a policy refuses Deployment/web",
        "api on every edit: Deployment/api runs it in an init container",
    ] {
        assert_eq!(output.matches(reason).count(), 1, "{reason}\n{output}");
    }
}

#[test]
#[ignore = "needs Docker"]
fn after_any_series_of_edits_the_files_are_those_of_a_fresh_build() {
    series::run(with_nodes(), INTERPRETED, 1, 14);
}

#[test]
#[ignore = "needs Docker"]
fn the_same_holds_for_a_build_into_a_scratch_image() {
    series::run(with_nodes(), COMPILED, 2, 10);
}

/// Such an image is scanned by the helper, and not saved.
#[test]
#[ignore = "needs Docker"]
fn the_same_holds_for_a_large_image() {
    let ballast = "RUN head -c 40000000 /dev/zero >/ballast\nCOPY";
    let dockerfile = INTERPRETED.replacen("COPY", ballast, 1);
    let output = series::run(with_nodes(), &dockerfile, 3, 7);
    assert!(output.contains("from a build"), "{output}");
}
