//! `-h`, which has the everyday flags and examples, and `--help`, which has everything in groups.

#[cfg(test)]
mod tests;
pub mod topics;

use std::fmt::Write;

use clap::builder::StyledStr;
use clap::builder::styling::Style;
use clap::{Arg, Command};

use self::topics::{EVERYDAY, Example, GROUPS};
use super::parse;

pub const VARIABLES: &str = "Every flag can be set by a variable too: --default-repo by \
    DEVLOOP_DEFAULT_REPO or SKAFFOLD_DEFAULT_REPO. skaffold.env is read first. A switch takes \
    its value after `=`, as in --cleanup=false.";

/// Longer lines are hard to read.
const WIDEST: usize = 100;
/// As clap styles the sections that it writes itself.
const HEADING: Style = Style::new().bold().underline();
const LITERAL: Style = Style::new().bold();

/// The help of the command that `path` leads to.
pub fn text(path: &[&str], is_long: bool) -> StyledStr {
    let mut root = documented();
    root.build();
    let command = find(&root, path).clone();
    let name = command.get_bin_name().unwrap_or_default().to_owned();
    let mut after = examples_section(&name);
    let mut command = if is_long {
        if reads_variables(&name) {
            after += VARIABLES;
        }
        command
    } else {
        let _ = write!(after, "See `{name} --help` for everything else.");
        with_everyday_flags(command, topics::flags(&name))
    };
    if name == "devloop" {
        let commands = commands_section(&command, is_long);
        command = command.help_template(format!(
            "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{commands}\
             {HEADING}Options:{HEADING:#}\n{{options}}{{after-help}}"
        ));
    }
    command = command.after_help(after.trim_end().to_owned());
    match is_long {
        true => command.render_long_help(),
        false => command.render_help(),
    }
}

/// Every command and flag, with the commands in the order of their groups.
pub fn documented() -> Command {
    let order = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter()));
    let root = parse::grammar_for_help().mut_subcommands(|command| {
        let place = order.iter().position(|name| **name == command.get_name());
        command.display_order(place.unwrap_or(order.len()))
    });
    root.max_term_width(WIDEST)
}

/// `command` is a whole name, such as `devloop config set`.
pub fn reads_variables(command: &str) -> bool {
    !command.starts_with("devloop inspect")
}

/// The innermost command that the start of `path` names.
pub fn find<'a>(command: &'a Command, path: &[&str]) -> &'a Command {
    let inner = path.first().and_then(|name| command.find_subcommand(name));
    inner.map_or(command, |inner| find(inner, &path[1..]))
}

/// Those that are meant for people.
pub fn commands_of(parent: &Command) -> impl Iterator<Item = &Command> {
    let commands = parent.get_subcommands();
    commands.filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

/// One list in the order of `everyday`, or all of the command's own flags if there is none.
fn with_everyday_flags(command: Command, everyday: Option<&[&str]>) -> Command {
    command.mut_args(|flag| {
        let Some(long) = flag.get_long() else {
            return flag;
        };
        let place = match everyday {
            Some(names) => names.iter().position(|name| *name == long),
            None => is_own(&flag).then(|| flag.get_display_order()),
        };
        let flag = flag
            .help_heading(None)
            .display_order(place.unwrap_or_default());
        flag.hide_short_help(place.is_none())
    })
}

fn is_own(flag: &Arg) -> bool {
    flag.get_help_heading() != Some("Output") && flag.get_long() != Some("help")
}

/// `-h` describes the everyday commands, and only names the others.
fn commands_section(root: &Command, is_long: bool) -> String {
    let described = |title: &str, names: &[&str]| {
        let mut text = format!("{HEADING}{title}:{HEADING:#}\n");
        for name in names {
            let about = find(root, &[name]).get_about().unwrap_or_default();
            let _ = writeln!(text, "  {LITERAL}{name:<11}{LITERAL:#} {about}");
        }
        text + "\n"
    };
    if is_long {
        return String::from_iter(GROUPS.iter().map(|(title, names)| described(title, names)));
    }
    let mut text = described("Everyday commands", &EVERYDAY);
    let _ = writeln!(text, "{HEADING}More commands:{HEADING:#}");
    for (title, names) in GROUPS {
        let others = names.iter().filter(|name| !EVERYDAY.contains(name));
        let others = Vec::from_iter(others.map(|name| format!("{LITERAL}{name}{LITERAL:#}")));
        if !others.is_empty() {
            let _ = writeln!(text, "  {title:<22} {}", others.join(", "));
        }
    }
    text + "\n"
}

fn examples_section(command: &str) -> String {
    let example =
        |(line, purpose): Example| format!("  # {purpose}\n  {LITERAL}{line}{LITERAL:#}\n");
    match String::from_iter(topics::examples(command).into_iter().map(example)) {
        none if none.is_empty() => none,
        examples => format!("{HEADING}Examples:{HEADING:#}\n{examples}\n"),
    }
}
