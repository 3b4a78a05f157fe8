//! The user's own flags for `helm`.

/// Removes each `NAME VALUE` and `NAME=VALUE` from `flags`, and gives the values.
pub fn take_values(flags: &mut Vec<String>, name: &str) -> Vec<String> {
    let mut values = Vec::new();
    let mut rest = std::mem::take(flags).into_iter();
    while let Some(flag) = rest.next() {
        match flag.strip_prefix(name) {
            Some("") => values.extend(rest.next()),
            Some(value) if value.starts_with('=') => values.push(value[1..].to_owned()),
            _ => flags.push(flag),
        }
    }
    values
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_spellings_are_taken_and_longer_names_are_left() {
        let mut flags = ["--a", "1", "--a-b=2", "--a=3=4", "--a"]
            .map(String::from)
            .to_vec();
        assert_eq!(super::take_values(&mut flags, "--a"), ["1", "3=4"]);
        assert_eq!(flags, ["--a-b=2"]);
    }
}
