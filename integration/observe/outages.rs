//! Logs, ports and sync across a restart of the API server.

use super::world::{Site, project_on, stand_in, start_dev, write_services};
use crate::support::{Exec, Project, Running, eventually};

/// A service that prints `tick 1`, `tick 2` and so on.
pub fn write_ticker(project: &Project) {
    write_services(project, &["web"], "sync: {infer: ['site/**']}", "");
    let ticker = "i=0; while usleep 100000; do echo tick $((i+=1)); done &";
    project.edit("web/start.sh", "echo 'web has started'", ticker);
}

fn ticks(output: &str) -> Vec<usize> {
    output
        .lines()
        .filter_map(|line| line.strip_prefix("[web] tick ")?.parse().ok())
        .collect()
}

/// Waits for a tick that the container has yet to print.
pub fn wait_for_news(project: &Project, dev: &mut Running) {
    let latest = project
        .kubectl("logs deployment/web --tail 1")
        .succeeds()
        .stdout;
    let latest: usize = latest
        .trim()
        .strip_prefix("tick ")
        .unwrap()
        .parse()
        .unwrap();
    dev.wait_for_anywhere(&format!("[web] tick {}\n", latest + 5));
}

pub fn assert_all_works(project: &Project, mut dev: Running) {
    wait_for_news(project, &mut dev);
    let site = Site::of(&mut dev, "Service/web");
    site.wait_for("web 1");
    project.write("web/site/index.html", "web 2");
    dev.wait_for("site/index.html in");
    assert_eq!(site.page("/"), "web 2");
    let ticks = ticks(dev.output());
    assert_eq!(
        ticks,
        Vec::from_iter(1..=ticks.len()),
        "a line was lost or doubled"
    );
    dev.stop().never_says("Rebuilding");
    assert!(!project.exists("deployment/web"));
}

/// Always on the stand-in: a test may not restart a cluster that it was lent.
#[test]
#[ignore = "needs Docker"]
fn a_restart_of_the_api_server_loses_nothing() {
    let (_node, cluster) = stand_in();
    let project = project_on(&cluster);
    write_ticker(&project);
    let dev = start_dev(&project, "");
    let _server = cluster.kill_api_server().start();
    eventually("the API server", || {
        project.kubectl("get deployment/web").code == Some(0)
    });
    assert_all_works(&project, dev);
}
