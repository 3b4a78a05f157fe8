//! `docs/reference/commands.md`.

use std::sync::LazyLock;

use clap::{Arg, ArgAction, Command};
use indexmap::IndexMap;
use regex::Regex;

use super::{code, link, listed, publish, table};
use crate::commands::help::{self, topics};
use crate::commands::parse;

const START: &str = "\
# Command reference

Every command and flag. `devloop COMMAND -h` shows the everyday flags, and `--help` all of them.

";

const VARIABLES: &str = "\
## Variables

Every flag, except those of `inspect`, has two variables. The tables give the first. Strongest first:

1. The command line: `--default-repo`.
2. `DEVLOOP_DEFAULT_REPO`. A bad value is an error.
3. `SKAFFOLD_DEFAULT_REPO`. A bad value is passed over with a warning.

A flag marked `...` can be repeated, and adds to its variable. An empty value counts as none, except that an empty
`--default-repo` switches off the stored one. A switch takes its value after `=`: `--cleanup=false`. `skaffold.env` in
the working directory is read first, and replaces no variable that is set.

";

/// The flag, its variable, its default and its description.
type Row = [String; 4];
/// Under each heading, each flag with the commands that have it.
type Groups<'a> = IndexMap<&'a str, IndexMap<Row, Vec<&'a str>>>;

#[test]
fn the_published_command_reference_is_current() {
    let mut root = help::documented().disable_help_subcommand(true);
    root.build();
    let names = topics::GROUPS.iter().flat_map(|(_, names)| names.iter());
    let commands = Vec::from_iter(names.map(|name| help::find(&root, &[name])));
    let shared = shared_flags(&root, &commands);

    let index = topics::GROUPS.map(|(title, names)| {
        let links = names
            .iter()
            .map(|it| link(&code(it), &format!("devloop {it}")));
        [title.to_owned(), Vec::from_iter(links).join(", ")]
    });
    let mut page = format!("{START}{}{VARIABLES}", table(["For", "Commands"], index));
    for command in commands {
        page += &section(&root, command, &shared);
    }
    page += "## Output flags\n\nEvery command has these.\n\n";
    page += &flags_table(flags(&root).map(|flag| row(flag, true)));
    for (heading, rows) in &shared {
        page += &format!("## {}\n\n{}", group_heading(heading), group(rows));
    }
    publish("commands.md", &page);
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    let is_built_in =
        |flag: &Arg| matches!(flag.get_action(), ArgAction::Help | ArgAction::Version);
    (command.get_arguments()).filter(move |flag| !flag.is_hide_set() && !is_built_in(flag))
}

/// Without those that it has from its parent.
fn own_flags<'a>(parent: &'a Command, command: &'a Command) -> impl Iterator<Item = &'a Arg> {
    let is_from = |flag: &Arg, it: &Arg| it.is_global_set() && it.get_id() == flag.get_id();
    flags(command).filter(move |flag| !parent.get_arguments().any(|it| is_from(flag, it)))
}

fn shared_flags<'a>(root: &'a Command, commands: &[&'a Command]) -> Groups<'a> {
    let mut groups = Groups::new();
    for command in commands {
        for flag in own_flags(root, command) {
            if let Some(heading) = flag.get_help_heading() {
                let users = groups.entry(heading).or_default().entry(row(flag, true));
                users.or_default().push(command.get_name());
            }
        }
    }
    groups.retain(|_, rows| {
        rows.retain(|_, users| users.len() > 1);
        !rows.is_empty()
    });
    groups
}

fn group_heading(heading: &str) -> String {
    format!("Flags: {heading}")
}

/// One table for each set of commands that has the same flags, the largest set first.
fn group(rows: &IndexMap<Row, Vec<&str>>) -> String {
    let mut by_users: IndexMap<_, Vec<Row>> = IndexMap::new();
    for (row, users) in rows {
        by_users.entry(users).or_default().push(row.clone());
    }
    by_users.sort_by(|a, _, b, _| b.len().cmp(&a.len()));
    let part = |(users, rows)| format!("In {}:\n\n{}", listed(users, "and"), flags_table(rows));
    by_users.into_iter().map(part).collect()
}

fn section(root: &Command, command: &Command, shared: &Groups) -> String {
    let name = command.get_bin_name().unwrap();
    let about = command.get_long_about().or(command.get_about()).unwrap();
    let about = about.to_string().replacen("\n\n", ". ", 1);
    let mut text = format!("## {name}\n\n{}.\n\n```sh\n", about.trim_end_matches('.'));
    for (line, purpose) in topics::examples(name) {
        text += &format!("{line}  # {purpose}\n");
    }
    text += "```\n\n";

    let has_variables = help::reads_variables(name);
    let mut rows = Vec::from_iter(own_flags(root, command).map(|it| row(it, has_variables)));
    let mut links = Vec::new();
    for (heading, group) in shared {
        let before = rows.len();
        let is_user = |users: &Vec<&str>| users.contains(&command.get_name());
        rows.retain(|row| !group.get(row).is_some_and(is_user));
        if rows.len() < before {
            links.push(link(heading, &group_heading(heading)));
        }
    }
    let mut actions = Vec::new();
    add_actions(command, "", has_variables, &mut actions, &mut rows);
    text += &table(["Command", "Description"], actions);
    text += &flags_table(rows);
    if !links.is_empty() {
        text += &format!("Shared flags: {}.\n\n", links.join(" · "));
    }
    text
}

/// Lists the innermost commands, such as `modules list`, and adds their flags to `rows`.
fn add_actions(
    parent: &Command,
    prefix: &str,
    has_variables: bool,
    actions: &mut Vec<[String; 2]>,
    rows: &mut Vec<Row>,
) {
    for command in help::commands_of(parent) {
        let name = format!("{prefix}{}", command.get_name());
        let mut about = command.get_about().unwrap().to_string();
        if !prefix.is_empty() {
            about = format!("{}. {about}", parent.get_about().unwrap());
        }
        let (described, bare): (Vec<_>, Vec<_>) =
            own_flags(parent, command).partition(|flag| flag.get_help().is_some());
        if !bare.is_empty() {
            about += &format!(", from {}", listed(bare.into_iter().map(spelling), "and"));
        }
        for flag in described {
            let mut row = row(flag, has_variables);
            row[0] = format!("`{name}`: {}", row[0]);
            rows.push(row);
        }
        if command.has_subcommands() {
            add_actions(command, &format!("{name} "), has_variables, actions, rows);
        } else {
            actions.push([code(&name), about]);
        }
    }
}

fn flags_table(rows: impl IntoIterator<Item = Row>) -> String {
    table(
        ["Flag or argument", "Variable", "Default", "Description"],
        rows,
    )
}

fn spelling(flag: &Arg) -> String {
    let short = flag.get_short().map(|short| format!("-{short}, "));
    let is_list = matches!(flag.get_action(), ArgAction::Append) && !flag.is_positional();
    let text = flag.to_string().replace("[=<BOOL>]", "");
    let text = text.replace(['<', '>'], "");
    short.unwrap_or_default() + &text + if is_list { "..." } else { "" }
}

fn row(flag: &Arg, has_variables: bool) -> Row {
    static DEFAULT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\s*\[default: (.*)\]").unwrap());
    let help = flag.get_long_help().or(flag.get_help());
    let help = help.map(ToString::to_string).unwrap_or_default();
    let default = match (DEFAULT.captures(&help), flag.get_default_values()) {
        (Some(found), _) => found[1].to_owned(),
        (None, values) => listed(values.iter().map(|it| it.to_string_lossy()), "and"),
    };
    let mut description = DEFAULT.replace(&help, "").replace("\n\n", "<br>");
    let mut values = flag.get_possible_values();
    let is_switch = values.iter().any(|it| it.get_name() == "false");
    values.retain(|it| !it.is_hide_set() && !is_switch && !flag.is_hide_possible_values_set());
    if values.iter().all(|it| it.get_help().is_none()) && !values.is_empty() {
        description += &format!(" ({})", listed(values.iter().map(|it| it.get_name()), "or"));
    }
    for (value, meaning) in values.iter().filter_map(|it| Some((it, it.get_help()?))) {
        description += &format!("<br>`{}`: {meaning}", value.get_name());
    }
    let long = flag.get_long().filter(|_| has_variables);
    let variable = long.and_then(|long| parse::variables::names(long).next());
    let variable = variable.as_deref().map(code).unwrap_or_default();
    [code(&spelling(flag)), variable, default, description]
}
