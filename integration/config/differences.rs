//! What `diagnose` says will differ from Skaffold.

use super::*;

/// The line of each warning.
fn lines_named(project: &Project, flags: &str) -> Vec<u32> {
    let run = project.devloop(&format!("diagnose {flags}")).succeeds();
    let warnings = run.stderr.matches("warning: ").count();
    assert_eq!(run.stderr.matches("hint: ").count(), warnings, "{run}");
    let places = run.stderr.split("warning: skaffold.yaml:").skip(1);
    let mut lines = Vec::from_iter(places.map(|it| it.split(':').next().unwrap().parse().unwrap()));
    assert_eq!(lines.len(), warnings, "{run}");
    lines.sort_unstable();
    lines
}

#[test]
fn exactly_the_lines_that_differ_are_named() {
    let config = module(
        "
        build:
          platforms: [linux/arm64] # differs
          cluster: {} # differs
          artifacts:
            - {image: a, ko: {}} # differs
            - image: b
              kaniko: # the section starts below
                dockerfile: Other # differs
                cache: {} # differs
            - {image: c, custom: {dependencies: {command: ./deps.sh all}}}
            - {image: d, custom: {dependencies: {command: 'ls | jq'}}} # differs
        manifests:
          rawYaml:
            - a.yaml
            - k8s # differs
            - gs://bucket/a.yaml # differs
          kpt: [package] # differs
          validate: [{name: kubeval}] # differs
        deploy:
          kubectl:
            flags:
              apply:
                - --force
                - --dry-run=client # differs
                - --selector=a # differs
                - --record # differs
          helm:
            releases:
              - name: remote
                remoteChart: oci://example.test/chart
                version: 1.10 # differs
                setValues:
                  plain: a
                  list: '{a,b}'
                  name: ou=a,dc=b # differs
                  image: {tag: 1234567} # differs
            concurrency: 1
        verify:
          - {name: a, container: {name: a, image: a}}
          - {name: b, container: {name: b, image: a}, executionMode: {kubernetesCluster: {}}} # differs
        ",
    );
    let project = project_with(&config);
    write_objects(&project, &["a", "k8s/b"]);
    let marked = (1..)
        .zip(config.lines())
        .filter(|(_, line)| line.ends_with("# differs"));
    assert_eq!(
        lines_named(&project, ""),
        Vec::from_iter(marked.map(|(number, _)| number))
    );
    (project.devloop("diagnose"))
        .says("5 not supported, 3 without effect, 9 different on purpose")
        .never_says("Nothing in");
    assert_eq!(
        project.devloop("diagnose --yaml-only").succeeds().stderr,
        ""
    );
}

#[test]
fn a_config_that_meets_no_difference_is_told_so_until_a_profile_brings_one() {
    let project = project_with(&module(
        "
        build: {artifacts: [{image: a}]}
        manifests: {rawYaml: [a.yaml]}
        profiles:
          - {name: two, build: {artifacts: [{image: a}, {image: b}]}}
          - {name: serial, build: {local: {concurrency: 1}}}
          - {name: chart, deploy: {helm: {releases: [{name: a, chartPath: chart}]}}}
        ",
    ));
    project.write("chart/Chart.yaml", "dependencies: [{name: cache}]\n");
    for flags in ["", "-p two,serial"] {
        (project.devloop(&format!("diagnose {flags}")).succeeds())
            .says("Nothing in this config")
            .never_says("warning");
    }
    assert_eq!(lines_named(&project, "-p two"), [6]);
    assert_eq!(lines_named(&project, "-p chart"), [8, 8]);
    project.edit("skaffold.yaml", NEWEST, "devloop/v1");
    assert_eq!(project.devloop("diagnose -p two").succeeds().stderr, "");
}
