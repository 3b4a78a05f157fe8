//! What `ps` says about the processes that a test started.

use super::{Exec, tool};

/// The id and command line of each child.
pub fn children_of(parent: u32) -> Vec<(u32, String)> {
    let table = tool("ps")
        .args(["-A", "-ww", "-o", "ppid=,pid=,args="])
        .run()
        .stdout;
    let child = |row: &str| {
        let (of, rest) = row.trim().split_once(' ')?;
        let (id, line) = rest.trim().split_once(' ')?;
        (of.parse() == Ok(parent)).then_some((id.parse().ok()?, line.to_owned()))
    };
    table.lines().filter_map(child).collect()
}

/// False once all its threads have ended, whether or not its parent has noticed.
pub fn is_alive(id: u32) -> bool {
    let state = tool("ps")
        .args(["-o", "stat=", "-p", &id.to_string()])
        .run()
        .stdout;
    let state = state.trim();
    !state.is_empty() && (!state.starts_with('Z') || state.contains('l'))
}
