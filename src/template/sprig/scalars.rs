//! Fractions, types, checksums, encodings and paths.

use std::net::ToSocketAddrs;

use data_encoding::BASE32;
use gotmpl::Value;
use sha1::{Digest, Sha1};

use crate::template::functions::{Args, Function, Outcome, random, text};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    ("float64", 1, |a| Ok(Value::Float(float(a, 0)))),
    ("floor", 1, |a| Ok(Value::Float(float(a, 0).floor()))),
    ("ceil", 1, |a| Ok(Value::Float(float(a, 0).ceil()))),
    ("round", 2, round),
    ("biggest", 1, |a| a.fold(|one, other| Some(one.max(other)))),
    ("toDecimal", 1, |a| Ok(Value::Int(i64::from_str_radix(&a.text(0), 8).unwrap_or_default()))),

    ("typeOf", 1, |a| text(go_type(&a.0[0]).0)),
    ("typeIs", 2, |a| Ok(Value::Bool(a.text(0) == go_type(&a.0[1]).0))),
    ("typeIsLike", 2, |a| Ok(Value::Bool(a.text(0) == go_type(&a.0[1]).0))),
    ("kindOf", 1, |a| text(go_type(&a.0[0]).1)),
    ("kindIs", 2, |a| Ok(Value::Bool(a.text(0) == go_type(&a.0[1]).1))),

    ("sha1sum", 1, |a| text(hex::encode(Sha1::digest(a.text(0))))),
    ("adler32sum", 1, |a| text(adler2::adler32_slice(a.text(0).as_bytes()).to_string())),
    ("b32enc", 1, |a| text(BASE32.encode(a.text(0).as_bytes()))),
    ("b32dec", 1, |a| text(String::from_utf8_lossy(&BASE32.decode(a.text(0).as_bytes()).map_err(|_| "the text is not base32")?))),
    ("randAscii", 1, |a| random(a.number(0), |byte| matches!(byte, b' '..=b'~'))),
    ("uuidv4", 0, uuid),

    ("clean", 1, |a| text(clean(&a.text(0)))),
    ("dir", 1, |a| text(clean(a.text(0).trim_end_matches(|c| c != '/')))),
    ("isAbs", 1, |a| Ok(Value::Bool(a.text(0).starts_with('/')))),
    ("getHostByName", 1, address_of),
    ("hello", 0, |_| text("Hello!")),
];

/// What is no number is 0.
fn float(args: &Args, index: usize) -> f64 {
    let value = &args.0[index];
    let number = value.as_float().or_else(|| value.as_str()?.parse().ok());
    number.unwrap_or(args.number(index) as f64)
}

/// It rounds up from the fraction that the third argument gives, so a negative number always goes down.
fn round(args: &Args) -> Outcome {
    let threshold = if args.0.len() > 2 {
        float(args, 2)
    } else {
        0.5
    };
    let scale = 10_f64.powf(float(args, 1));
    let scaled = float(args, 0) * scale;
    let goes_up = scaled.fract() >= threshold;
    Ok(Value::Float(
        if goes_up {
            scaled.ceil()
        } else {
            scaled.floor()
        } / scale,
    ))
}

/// Its type and kind. The engine has one type of whole number, list and dictionary.
fn go_type(value: &Value) -> (&'static str, &'static str) {
    match value {
        Value::Nil => ("<nil>", "invalid"),
        Value::List(_) => ("[]interface {}", "slice"),
        Value::Map(_) => ("map[string]interface {}", "map"),
        other => (other.type_name(), other.type_name()),
    }
}

fn uuid(_: &Args) -> Outcome {
    let (a, b, e) = (
        fastrand::u32(..),
        fastrand::u16(..),
        fastrand::u64(..1 << 48),
    );
    let (version, variant) = (fastrand::u16(0x4000..0x5000), fastrand::u16(0x8000..0xc000));
    text(format!("{a:08x}-{b:04x}-{version:x}-{variant:x}-{e:012x}"))
}

/// The shortest path that means the same. It always has `/`, whatever the system.
fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.split('/') {
        match (name, names.last()) {
            ("" | ".", _) => {}
            ("..", Some(&last)) if last != ".." => drop(names.pop()),
            ("..", None) if !root.is_empty() => {}
            _ => names.push(name),
        }
    }
    match (root, &names[..]) {
        ("", []) => ".".to_owned(),
        _ => format!("{root}{}", names.join("/")),
    }
}

/// Sprig picks one of the addresses at random, which would change the result from run to run.
fn address_of(args: &Args) -> Outcome {
    let name = args.text(0);
    let found = (&*name, 0).to_socket_addrs().ok().and_then(Iterator::min);
    text(
        found
            .ok_or_else(|| format!("`{name}` has no address"))?
            .ip()
            .to_string(),
    )
}
