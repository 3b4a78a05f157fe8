//! Follows docs/tutorial.md block by block, and compares what is printed with what it shows.
//!
//! - A `console` block is run. `devloop dev` goes on in the background.
//! - A `text` block is what that `dev` prints next.
//! - A `diff` block edits the file that its first line names.
//! - Any other block is a whole file, named by the comment on its first line.
//!
//! In output, a line of `...` stands for any number of lines.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::page::Page;
use crate::observe::world::{spare_port, with_stand_in};
use crate::support::{DEVLOOP, Docker, Exec, Project, Running, eventually};

const ANY_LINES: &str = "...";

/// What differs from run to run: the cluster, tokens, pods' names, hashes and times.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"Context \S+, namespace \S+, server \S+",
        r"\d+/#token=\S+",
        r"\bweb-\w{5,10}-\w{5}\b",
        r"\b[0-9a-f]{8,}\b",
        r"\b(\d+(\.\d+)? ?(ms|s|m))+\b",
    ];
    Regex::new(&parts.join("|")).unwrap()
});

#[test]
#[ignore = "needs Docker"]
fn the_tutorial_does_what_it_shows() {
    let mut world = with_stand_in();
    let programs = world.home.join("bin");
    fs_err::create_dir(&programs).unwrap();
    fs_err::os::unix::fs::symlink(Path::new(&*DEVLOOP), programs.join("devloop")).unwrap();
    world.put_first_on_path(&programs);

    let port = spare_port().to_string();
    let mut dev = None;
    for block in Page::read("docs/tutorial.md").blocks {
        // Tests share the machine's ports and images, and pull nothing.
        let text = (block.text.replace("8080", &port))
            .replace("hello", &world.id)
            .replace("busybox:1.37", Docker::base_image());
        match block.language.as_str() {
            "console" => run_commands(&world, &text, &mut dev),
            "text" => dev.as_mut().expect("no dev has started").prints(&text),
            "diff" => edit_file(&world, &text),
            _ => {
                world.write(file_named_in(&text), &text);
            }
        }
    }
    dev.expect("no dev has started").process.finish().succeeds();
    let left = world.list("deployments,services,configmaps -l devloop.dev/project");
    assert!(left.is_empty(), "the tutorial leaves {left:?}");
}

/// The `devloop dev` in the reader's first terminal.
struct Dev {
    process: Running,
    /// How many of its lines earlier blocks have covered.
    lines_read: usize,
}

impl Dev {
    /// Waits for the lines in any order, since builds, logs and forwards run side by side.
    fn prints(&mut self, shown: &str) {
        let start = self.lines_read;
        for line in shown.lines().filter(|line| *line != ANY_LINES) {
            let wanted = comparable(line);
            eventually(&format!("dev to print {line:?}"), || {
                let mut printed = self.process.output().lines().skip(start);
                let Some(index) = printed.position(|line| comparable(line) == wanted) else {
                    return false;
                };
                self.lines_read = self.lines_read.max(start + index + 1);
                true
            });
        }
    }
}

fn run_commands(project: &Project, block: &str, dev: &mut Option<Dev>) {
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let Some(flags) = command.strip_prefix("devloop dev") else {
            run_to_its_end(project, command, shown);
            continue;
        };
        if let Some(earlier) = dev.take() {
            earlier.process.finish().succeeds();
        }
        let process = project.start(&format!("dev{flags}"));
        let started = Dev {
            process,
            lines_read: 0,
        };
        dev.insert(started).prints(shown);
    }
}

/// The command must fail if the page shows an error, and otherwise succeed.
fn run_to_its_end(project: &Project, command: &str, shown: &str) {
    let mut shell = project.program("sh", "-c");
    let run = shell.arg(format!("exec 2>&1; {command}")).run();
    let run = if shown.lines().any(|line| line.starts_with("error")) {
        run.fails()
    } else {
        run.succeeds()
    };
    let pattern = shown.lines().map(|line| match line {
        ANY_LINES => r"(.*\n)*".to_owned(),
        line => regex::escape(&comparable(line)) + r"\n",
    });
    let pattern = Regex::new(&format!("^{}$", String::from_iter(pattern))).unwrap();
    let printed = String::from_iter(run.output.lines().map(|line| comparable(line) + "\n"));
    assert!(
        pattern.is_match(&printed),
        "the tutorial shows:\n{shown}\nfor {run}"
    );
}

fn edit_file(project: &Project, block: &str) {
    let side = |left_out: char| {
        let lines = block.lines().skip(1);
        let kept = lines.filter(|line| !line.starts_with(left_out));
        String::from_iter(kept.map(|line| format!("{}\n", &line[1..])))
    };
    project.edit(file_named_in(block), &side('+'), &side('-'));
}

fn file_named_in(block: &str) -> &str {
    let name = block.lines().next().and_then(|it| it.strip_prefix("# "));
    name.unwrap_or_else(|| panic!("this block does not start with `# FILE`:\n{block}"))
}

/// The line without what varies, and without the padding that lines up columns.
fn comparable(line: &str) -> String {
    let line = VARYING.replace_all(line, "*");
    Vec::from_iter(line.split_whitespace()).join(" ")
}
