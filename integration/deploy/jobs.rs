//! `verify` and `exec` as Jobs. No node runs their pods here, so the tests write the pods' statuses.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{Exec, Fault, Project, Running, eventually, eventually_some};

const CHECK: &str = "verify: [{name: Smoke test, executionMode: {kubernetesCluster: {}}, container: {name: main, image: probe}}]";

fn configure(project: &Project, config: &str) {
    let config = config.replace("\n        ", "\n");
    project.write(
        "devloop.yaml",
        format!("apiVersion: devloop/v1\nkind: Config\n{config}"),
    );
}

fn project_with(config: &str) -> Project {
    let project = Project::with_cluster();
    configure(&project, config);
    project
}

/// The name of the Job that the task has created.
fn job_of(project: &Project, running: &mut Running, task: &str) -> String {
    let line = running.wait_for_anywhere(&format!("{task}: starting Job/"));
    let name = line
        .split_once("Job/")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();
    eventually("the Job", || project.exists(&format!("job/{name}")));
    name.to_owned()
}

fn set_pod_status(project: &Project, job: &str, status: &Value) {
    let pods = || project.list(&format!("pods -l job-name={job}"));
    let pod = eventually_some("the Job's pod", || pods().pop());
    let (name, patch) = (&pod["metadata"]["name"], json!({"status": status}));
    let arguments = format!("patch pod {name} --subresource=status --type=merge -p '{patch}'");
    project.kubectl(&arguments).succeeds();
}

fn end_pod(project: &Project, job: &str, container: &str, code: i32) {
    let state = json!({"terminated": {"exitCode": code}});
    let phase = if code == 0 { "Succeeded" } else { "Failed" };
    let status = json!({"name": container, "state": state});
    set_pod_status(
        project,
        job,
        &json!({"phase": phase, "containerStatuses": [status]}),
    );
}

fn jobs(project: &Project) -> Vec<String> {
    let name = |job: &Value| job["metadata"]["name"].as_str().unwrap().to_owned();
    project.list("jobs").iter().map(name).collect()
}

#[test]
fn a_job_is_made_of_its_base_its_overrides_and_the_env_file() {
    let project = project_with(
        r#"
        build: {artifacts: [{image: probe}]}
        verify:
          - name: smoke
            timeout: 300
            container: {name: main, image: probe, args: [all], env: [{name: A, value: config}, {name: B, value: config}]}
            executionMode:
              kubernetesCluster:
                jobManifestPath: job.yaml
                overrides: '{"metadata": {"labels": {"old": null}}, "spec": {"template": {"spec": {"hostname": "h"}}}}'
        "#,
    );
    let base = "apiVersion: batch/v1\nkind: Job\nmetadata: {labels: {team: blue, old: x}}\n\
        spec: {backoffLimit: 4, ttlSecondsAfterFinished: 0, template: {spec: {containers: [\n\
        {name: other, image: other}, {name: main, workingDir: /w, env: [{name: A, value: base}]}]}}}\n";
    project.write(
        "job.yaml",
        format!("\u{feff}---\n{base}---\n").replace('\n', "\r\n"),
    );
    project.write("vars", "B=file\n");
    project.limit_to_namespace();
    let mut running = project.start("verify -i probe=probe:7 --env-file vars");
    let name = job_of(&project, &mut running, "smoke");
    let job = project.get(&format!("job/{name}")).unwrap();
    let (labels, spec) = (&job["metadata"]["labels"], &job["spec"]);
    assert_eq!(
        (&labels["team"], &labels["old"]),
        (&json!("blue"), &Value::Null)
    );
    let limits = [
        "backoffLimit",
        "activeDeadlineSeconds",
        "ttlSecondsAfterFinished",
    ];
    assert_eq!(limits.map(|field| spec[field].clone()), [0, 360, 600]);
    let pod = &spec["template"]["spec"];
    assert_eq!(pod["hostname"], "h");
    let [container] = &pod["containers"].as_array().unwrap()[..] else {
        panic!("{pod:#}");
    };
    let env = json!([{"name": "A", "value": "config"}, {"name": "B", "value": "file"}]);
    assert_eq!(
        ["image", "workingDir", "args", "env"].map(|field| container[field].clone()),
        [json!("probe:7"), json!("/w"), json!(["all"]), env]
    );
    end_pod(&project, &name, "main", 0);
    (running.finish().succeeds())
        .says("`backoffLimit` has no effect")
        .says("verify smoke: passed");
    eventually("its pod to go", || project.list("jobs,pods").is_empty());
}

#[test]
fn an_action_stops_at_its_first_failure_unless_told_otherwise() {
    let project = project_with(
        "
        customActions:
          - {name: fast, executionMode: {kubernetesCluster: {}}, containers: [{name: a, image: a}, {name: b, image: b}]}
          - {name: safe, failFast: false, executionMode: {kubernetesCluster: {}}, containers: [{name: c, image: c}, {name: d, image: d}]}
        ",
    );
    let mut running = project.start("exec fast");
    job_of(&project, &mut running, "b");
    end_pod(&project, &job_of(&project, &mut running, "a"), "a", 3);
    (running.finish().exits(1))
        .says("a: container a exited with code 3")
        .says("exec b: cancelled");
    assert_eq!(jobs(&project), [""; 0]);

    let mut running = project.start("exec safe");
    let waiting = json!({"waiting": {"reason": "ErrImagePull", "message": "no such image"}});
    let status = json!({"containerStatuses": [{"name": "c", "state": waiting}]});
    set_pod_status(&project, &job_of(&project, &mut running, "c"), &status);
    running.wait_for_anywhere("exec c: failed");
    end_pod(&project, &job_of(&project, &mut running, "d"), "d", 0);
    (running.finish().exits(1))
        .says("cannot pull image c: no such image")
        .says("exec d: passed");
    assert_eq!(jobs(&project), [""; 0]);
}

#[test]
fn a_job_that_is_not_seen_to_complete_never_passes() {
    let project = project_with(
        r#"
        verify:
          - name: suspended
            timeout: 1
            container: {name: a, image: a}
            executionMode: {kubernetesCluster: {overrides: '{"spec": {"suspend": true}}'}}
          - {name: removed, container: {name: b, image: b}, executionMode: {kubernetesCluster: {}}}
          - name: refused
            container: {name: c, image: c}
            executionMode: {kubernetesCluster: {overrides: '{"spec": {"template": {"spec": {"serviceAccountName": "nobody"}}}}'}}
        "#,
    );
    let mut running = project.start("verify");
    let name = job_of(&project, &mut running, "removed");
    project.kubectl(&format!("delete job {name}")).succeeds();
    (running.finish().exits(1))
        .says("suspended: it ran for more than 1s")
        .says("removed: its Job was deleted")
        .says_in_order(&[
            "error",
            "refused: cannot create a pod",
            "\"nobody\" not found",
        ]);
    assert_eq!(jobs(&project), [""; 0]);
}

#[test]
fn each_run_deletes_its_own_jobs_and_those_of_a_killed_run_on_this_machine() {
    let project = project_with(CHECK);
    project
        .kubectl("create job smoke-test --image=theirs")
        .succeeds();
    let start = |home: &str| {
        let mut command = project.command("verify");
        let mut running = command.env("HOME", project.home.join(home)).start();
        (job_of(&project, &mut running, "Smoke test"), running)
    };
    let (alive, first) = start("mine");
    let [killed, elsewhere] = ["mine", "theirs"].map(|home| {
        let (name, running) = start(home);
        running.signal(Signal::SIGKILL);
        running.finish();
        name
    });
    let mark = project.field(
        &format!("job/{killed}"),
        "/metadata/labels/devloop.dev~1job",
    );
    project
        .kubectl(&format!("label job smoke-test devloop.dev/job={mark}"))
        .succeeds();

    let (name, second) = start("mine");
    end_pod(&project, &name, "main", 0);
    second
        .finish()
        .succeeds()
        .says(&format!("Deleted Job/{killed}"));
    let mut expected = vec!["smoke-test".to_owned(), alive.clone(), elsewhere];
    expected.sort();
    assert_eq!(jobs(&project), expected);

    first.stop().exits(130).never_says("passed");
    expected.retain(|name| *name != alive);
    assert_eq!(jobs(&project), expected);
}

#[test]
fn a_lost_reply_and_ctrl_c_during_the_creation_leave_no_job() {
    let project = project_with(CHECK);
    let proxy = project.proxy();
    let mut faults = vec![Fault::Refuse(429), Fault::LoseReply];
    proxy.inject(move |request| (request.method == "POST").then(|| faults.pop())?);
    let running = project.start("verify");
    eventually("the Job", || {
        proxy
            .requests()
            .iter()
            .filter(|it| it.method == "POST")
            .count()
            > 1
    });
    running.stop().exits(130);
    assert!(proxy.requests().iter().any(|it| it.method == "DELETE"));
    assert_eq!(jobs(&project), [""; 0]);
}

#[test]
fn nothing_starts_in_a_context_that_is_not_allowed_or_beside_a_broken_manifest() {
    let project = Project::with_cluster();
    let proxy = project.proxy();
    configure(
        &project,
        &format!("{CHECK}\ndeploy: {{allowedContexts: [other]}}"),
    );
    project.devloop("verify").exits(1).says("is not allowed");
    let job = "apiVersion: batch/v1\nkind: Job\n";
    #[rustfmt::skip]
    let cases = [
        ("jobManifestPath: none.yaml", String::new(), "cannot read none.yaml"),
        ("jobManifestPath: job.yaml", "# nothing\n".into(), "expected one Job, found 0"),
        ("jobManifestPath: job.yaml", format!("{job}---\n{job}"), "job.yaml:4:1: b: expected one Job"),
        ("jobManifestPath: job.yaml", "apiVersion: v1\nkind: Pod\n".into(), "this is not a Job"),
        ("jobManifestPath: job.yaml", format!("{job}spec: {{template: []}}"), "`spec.template` must be a map"),
        ("overrides: '{spec: 1}'", String::new(), "`overrides` is not JSON"),
        ("overrides: '[]'", String::new(), "after `overrides`: this is not a Job"),
    ];
    for (settings, base, message) in cases {
        let second = format!(
            ", {{name: b, container: {{name: b, image: b}}, executionMode: {{kubernetesCluster: {{{settings}}}}}}}]"
        );
        configure(&project, &CHECK.replace(']', &second));
        project.write("job.yaml", base);
        project.devloop("verify").exits(1).says(message);
    }
    assert_eq!(proxy.request_count(), 0);
}
