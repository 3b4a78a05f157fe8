//! Takes each chart through the same steps with `helm` and with devloop, and compares the objects,
//! the order of the hooks and the release records after every step.
//!
//! The comparison leaves out what docs/helm.md names as devloop's own behaviour: its labels, pruning
//! after the `post-upgrade` hooks, keeping claims, and removing what hooks left.

mod api;
mod facts;
mod life;
mod writes;

use std::path::{Path, PathBuf};

use crate::support::{Cluster, Exec, Project, Registry, repository};
use life::{Chart, Tool};

/// Names a folder of charts to use in place of `charts`, with the same layout.
const CHARTS: &str = "DEVLOOP_TEST_CHARTS";

#[test]
fn local_charts_with_helm_4() {
    compare_folder(|_| {});
}

#[test]
fn local_charts_with_helm_3() {
    compare_folder(Project::use_helm_3);
}

#[test]
#[ignore = "needs Docker"]
fn a_chart_from_an_oci_registry() {
    let registry = Registry::start();
    let repository = format!("oci://{}/charts", registry.host);
    let project = with_chart(&Cluster::shared(), &own_charts().join("hooks"));
    for arguments in [
        "package chart",
        &format!("push hooks-1.0.0.tgz {repository} --plain-http"),
    ] {
        project.program("helm", arguments).run().succeeds();
    }
    project.remove("chart");
    let chart = Chart::Remote(format!("{repository}/hooks"));
    let differences = differences(&project, &chart);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn own_charts() -> PathBuf {
    repository().join("integration/against_helm/charts")
}

#[expect(clippy::print_stderr, reason = "the test runner captures it")]
fn compare_folder(choose_helm: fn(&mut Project)) {
    // Others' charts may have cluster-wide objects with fixed names.
    let (folder, cluster) = match std::env::var_os(CHARTS) {
        Some(folder) => (folder.into(), Cluster::private(&[])),
        None => (own_charts(), Cluster::shared()),
    };
    let entries = fs_err::read_dir(&folder).unwrap();
    let mut charts: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    charts.retain(|path| path.join("Chart.yaml").exists());
    charts.sort();
    assert!(!charts.is_empty(), "no chart is in {}", folder.display());

    let mut failed = 0;
    for chart in &charts {
        // One chart's failure must not hide the results of the rest.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut project = with_chart(&cluster, chart);
            choose_helm(&mut project);
            differences(&project, &Chart::Local)
        }));
        let differences = outcome.unwrap_or_else(|_| vec!["a step failed".to_owned()]);
        eprintln!("{}: {} differences", chart.display(), differences.len());
        for difference in &differences {
            eprintln!("  {difference}");
        }
        failed += usize::from(!differences.is_empty());
    }
    assert!(failed == 0, "{failed} of {} charts differ", charts.len());
}

/// Copies the chart to `chart`, and the values in `NAME.install.yaml` and `NAME.upgrade.yaml` beside it.
fn with_chart(cluster: &Cluster, chart: &Path) -> Project {
    let project = Project::on(cluster);
    for entry in walkdir::WalkDir::new(chart).follow_links(true) {
        let entry = entry.unwrap();
        if entry.file_type().is_file() {
            let path = Path::new("chart").join(entry.path().strip_prefix(chart).unwrap());
            let bytes = match String::from_utf8(fs_err::read(entry.path()).unwrap()) {
                Ok(text) => project.expand(&text).into_bytes(),
                Err(binary) => binary.into_bytes(),
            };
            project.write_bytes(path.to_str().unwrap(), bytes);
        }
    }
    for (name, default) in [
        ("install.yaml", "{}"),
        ("upgrade.yaml", "podAnnotations: {upgraded: 'yes'}"),
    ] {
        let values = fs_err::read_to_string(chart.with_added_extension(name));
        project.write(name, values.as_deref().unwrap_or(default));
    }
    project
}

fn differences(project: &Project, chart: &Chart) -> Vec<String> {
    let proxy = project.proxy();
    let play = |tool| life::play(project, &proxy, chart, tool);
    let (mut by_helm, mut by_devloop) = (play(Tool::Helm), play(Tool::Devloop));
    if by_helm != by_devloop {
        // What differs between two runs of Helm itself is random, as a generated password is.
        let random = facts::differing_values(&by_helm, &play(Tool::Helm));
        facts::mask(&mut by_helm, |key| random.contains(key));
        facts::mask(&mut by_devloop, |key| random.contains(key));
    }
    facts::describe_differences(&by_helm, &by_devloop)
}
