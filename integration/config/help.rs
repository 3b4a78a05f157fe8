//! `-h`, `--help`, manual pages, and what is suggested after a slip.

use super::*;

/// Two screens of a terminal of 80 by 24.
const MOST_LINES: usize = 48;

fn narrow() -> Project {
    let mut project = Project::new();
    project.env("COLUMNS", "80");
    project
}

/// Such as `config set`, by the names of the manual pages.
fn commands(project: &Project) -> Vec<String> {
    project.devloop("man --out-dir pages").succeeds();
    let pages = fs_err::read_dir(project.path("pages")).unwrap();
    let command = |name: &str| {
        let name = name.strip_prefix("devloop")?.strip_suffix(".1")?;
        let name = name.replace('-', " ").replace("build env", "build-env");
        Some(name.replace("config dep", "config-dep"))
    };
    let names = pages.map(|page| command(page.unwrap().file_name().to_str()?));
    names.map(Option::unwrap).collect()
}

#[test]
fn every_short_help_fits_on_two_screens() {
    let project = narrow();
    let commands = commands(&project);
    assert!(commands.len() > 50 && commands.contains(&" config set".into()));
    for command in commands {
        let run = project.devloop(&format!("{command} -h")).succeeds();
        let run = run.says(&format!("Usage: devloop{command} "));
        assert!(run.stdout.lines().count() <= MOST_LINES, "{run}");
        let mut wide = run.stdout.lines().filter(|line| line.chars().count() > 80);
        assert!(wide.all(|line| line.starts_with("Usage:")), "{run}");
    }
}

#[test]
fn short_help_has_the_everyday_and_long_help_the_rest_in_groups() {
    let project = narrow();
    for words in ["dev -h", "-h dev"] {
        let run = project.devloop(words).succeeds();
        run.says_in_order(&[
            "--profile",
            "--namespace",
            "Examples:",
            "devloop dev --help",
        ])
        .never_says("--rpc-port");
    }
    for words in ["dev --help", "help dev"] {
        let run = project.devloop(words).succeeds();
        run.says_in_order(&[
            "Project:",
            "--profile",
            "For IDEs:",
            "--rpc-port",
            "Examples:",
        ]);
    }
    for words in ["", "-h"] {
        let run = project.devloop(words).succeeds();
        run.says_in_order(&[
            "Everyday commands:",
            "init",
            "dev ",
            "More commands:",
            "man",
        ]);
    }
    let run = project.devloop("--help").succeeds();
    run.says_in_order(&["Develop:", "init", "Review:", "Print the manual page"]);
    let page = project.devloop("man dev").succeeds();
    page.says_in_order(&[
        "rpc\\-port",
        "event and control API",
        ".SH EXAMPLES",
        "devloop dev \\-\\-live",
    ]);
}

#[test]
fn a_slip_on_the_command_line_gets_a_suggestion() {
    let project = Project::new();
    let cases = [
        ("rnu", "did you mean `run`?"),
        ("help dve", "did you mean `dev`?"),
        ("up", "did you mean `dev`?"),
        ("config ste a b", "did you mean `set`?"),
        ("run --tial", "did you mean `--tail`?"),
        ("run --defualt-repo=a", "did you mean `--default-repo`?"),
        ("render --evnets json", "did you mean `--events`?"),
        ("diff -o jsno", "did you mean `json`?"),
        ("-p a dve", "did you mean `dev`?"),
        ("dev -profile a", "did you mean `--profile`?"),
        ("run --live", "it is a flag of dev, debug"),
        ("dev --cleanup false", "as in --cleanup=false"),
    ];
    for (words, advice) in cases {
        project.devloop(words).exits(127).says(advice);
    }
    let run = project.devloop("run --zzz").exits(127);
    run.never_says("did you mean");
}

#[test]
fn a_misspelt_name_in_a_list_or_in_requires_gets_a_suggestion() {
    let modules = |requirement: &str| {
        let web = format!(
            "metadata: {{name: web}}\nprofiles: [name: staging]\nrequires: [{requirement}]"
        );
        let api = module("metadata: {name: api}\nprofiles: [name: gpu]");
        project_with(&format!("{}---\n{api}", module(&web)))
    };
    #[rustfmt::skip]
    let cases = [
        ("{configs: [api]}", "-m web,aip", 1, "api"),
        ("{configs: [api]}", "-p gpu,-stagign", 1, "staging"),
        ("{configs: [aip]}", "", 1, "api"),
        ("{confgis: [api]}", "", 1, "configs"),
        ("{configs: [api], activeProfiles: [name: gup]}", "", 0, "gpu"),
        ("{configs: [api], activeProfiles: [{name: gpu, activatedBy: [stagin]}]}", "", 0, "staging"),
    ];
    for (requirement, flags, code, meant) in cases {
        let run = modules(requirement).devloop(&format!("render --offline {flags}"));
        run.exits(code).says(&format!("did you mean `{meant}`?"));
    }
    let run = project_with("apiversion: devloop/v1\n").devloop("render");
    run.exits(1).says("did you mean `apiVersion`?");
}
