//! Where a text's comments start.

use std::collections::BTreeMap;

use granit_parser::{Event, Options, Parser};

/// For each line that has a comment, counted from 1, how many characters come before its `#`.
pub fn comment_columns(text: &str) -> BTreeMap<usize, usize> {
    let mut options = Options::default();
    options.set_emit_comments(true);
    let events = Parser::new_from_str_with_options(text, options).map_while(Result::ok);
    let comments = events.filter(|(event, _)| matches!(event, Event::Comment { .. }));
    comments
        .map(|(_, span)| (span.start.line(), span.start.col()))
        .collect()
}
