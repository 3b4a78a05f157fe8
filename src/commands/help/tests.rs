use std::collections::BTreeSet;
use std::ffi::OsString;

use super::*;

fn built() -> Command {
    let mut root = documented();
    root.build();
    root
}

#[test]
fn each_command_is_in_one_group() {
    let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
    grouped.sort_unstable();
    let root = built();
    let all = BTreeSet::from_iter(commands_of(&root).map(Command::get_name));
    assert_eq!(grouped, Vec::from_iter(all));
    assert!(EVERYDAY.iter().all(|name| grouped.contains(name)));
}

#[test]
fn each_command_has_an_example_that_parses_and_everyday_flags_that_exist() {
    let root = built();
    for command in commands_of(&root).chain([&root]) {
        let name = command.get_bin_name().unwrap();
        let examples = topics::examples(name);
        assert!(!examples.is_empty(), "`{name}` has no example");
        for (line, _) in examples {
            let words = shlex::split(line).unwrap().into_iter().map(OsString::from);
            let mut warnings = Vec::new();
            let parsed = parse::parse(words.skip(1).collect(), &|_| None, &mut warnings);
            warnings.extend(parsed.err());
            assert!(warnings.is_empty(), "{line}: {}", warnings[0]);
        }
        // It would take the flag's description out of the manual page. `topics` chooses for `-h`.
        assert!(
            !command.get_arguments().any(Arg::is_hide_short_help_set),
            "{name}"
        );
        for long in topics::flags(name).unwrap_or_default() {
            let is_it = |flag: &Arg| flag.get_long() == Some(long) && !flag.is_hide_set();
            assert!(command.get_arguments().any(is_it), "{name} --{long}");
        }
    }
}
