//! Why a build missed: how its signature differs from the nearest stored one.

use std::collections::{BTreeMap, BTreeSet};

use super::Signature;
use super::field::Field;
use super::source_change::SourceChange;
use crate::common::digest::Key;
use crate::common::outcome::{Cause, Reason};

/// A reason names this many differences, and counts the rest.
const MOST_SHOWN: usize = 3;

/// Tags in the order in which their differences are told: causes before their effects.
const ORDER: [&str; 15] = [
    "format", "device", "platform", "compiler", "setting", "variable", "private", "os", "step",
    "option", "source", "constant", "part", "include", "binary",
];

/// Sources are read from their entries, so only this many are compared.
const MOST_SOURCES: usize = 4;

const SOURCE_CHANGED: &str = "source changed";

/// The differences from whichever of `stored` is most like `wanted`. Ties go to the one whose
/// source differs least, and then to the first. `compare` tells how the source of an entry differs,
/// or its header of some name.
pub(crate) fn nearest(
    wanted: &Signature,
    stored: &[Signature],
    compare: impl Fn(Key, Option<&str>) -> Option<SourceChange>,
) -> Option<Reason> {
    let mut ranked = Vec::new();
    for old in stored {
        let found = differences(old.fields(), wanted.fields());
        let distance = (found.len(), options_changed(old, wanted).max(1));
        ranked.extend((!found.is_empty()).then_some((distance, found, old.key())));
    }
    let least = ranked.iter().map(|(distance, ..)| *distance).min()?;
    let ties = ranked
        .into_iter()
        .filter(|(distance, ..)| *distance == least);
    let with_lines = ties.take(MOST_SOURCES).map(|(_, mut found, key)| {
        for reason in found.iter_mut().take(MOST_SHOWN) {
            let header =
                (reason.text.strip_prefix("header ")).and_then(|own| own.strip_suffix(" changed"));
            if let Some(change) = header.and_then(|name| compare(key, Some(name))) {
                reason.text += &format!(", {change}");
            }
        }
        let Some(reason) = found.iter_mut().find(|own| own.text == SOURCE_CHANGED) else {
            return (0, found);
        };
        reason.text += &format!(" since entry {key:.12}");
        let Some(change) = compare(key, None) else {
            return (usize::MAX, found);
        };
        reason.text += &format!(", {change}");
        (change.lines, found)
    });
    sum_up(with_lines.min_by_key(|(lines, _)| *lines)?.1)
}

/// The differences between the two machines, one of `old` and one of `new`, that are most alike.
pub(crate) fn machine_change(old: &[Vec<Field>], new: &[Vec<Field>]) -> Option<String> {
    let pairs = old
        .iter()
        .flat_map(|old| new.iter().map(move |new| (old, new)));
    let shared = |(old, new): &(&Vec<Field>, &Vec<Field>)| {
        new.iter().filter(|own| old.contains(own)).count()
    };
    let (old, new) = pairs.max_by_key(shared)?;
    sum_up(differences(old.clone(), new.clone())).map(|reason| reason.text)
}

fn sum_up(mut found: Vec<Reason>) -> Option<Reason> {
    let (cause, more) = (found.first()?.cause, found.len().saturating_sub(MOST_SHOWN));
    found.truncate(MOST_SHOWN);
    let mut texts: Vec<_> = found.into_iter().map(|reason| reason.text).collect();
    texts.extend((more > 0).then(|| format!("{more} more")));
    Some(Reason::new(cause, texts.join("; ")))
}

/// All options are told as one difference, but one changed macro is nearer than two.
fn options_changed(old: &Signature, new: &Signature) -> usize {
    let [old, new] = [old, new].map(|signature| {
        let options = signature.fields().filter(|field| field.tag == "option");
        BTreeSet::from_iter(options.map(|field| field.value))
    });
    old.len().max(new.len()) - old.intersection(&new).count()
}

fn differences(
    old: impl IntoIterator<Item = Field>,
    new: impl IntoIterator<Item = Field>,
) -> Vec<Reason> {
    let mut values = BTreeMap::<_, [Vec<String>; 2]>::new();
    let old = old.into_iter().map(|field| (0, field));
    for (side, field) in old.chain(new.into_iter().map(|field| (1, field))) {
        let rank = ORDER.iter().position(|tag| *tag == field.tag);
        values.entry((rank, field.tag, field.subject)).or_default()[side].push(field.value);
    }
    values.retain(|_, [old, new]| old != new);
    let changed =
        |tag: &str, subject: &str| values.keys().any(|(_, t, s)| t == tag && s == subject);
    // Another device or driver changes many lines, of which one tells the story.
    let headline = [
        ("platform", "name"),
        ("device", "name"),
        ("device", "driver"),
    ]
    .into_iter()
    .filter(|(tag, subject)| changed(tag, subject))
    .collect::<Vec<_>>();
    let is_told = |tag: &str, subject: &str| match headline.first() {
        Some(&("platform", _)) if is_machine(tag) => (tag, subject) == headline[0],
        Some(_) if is_machine(tag) => headline.contains(&(tag, subject)),
        _ => true,
    };
    let told = values
        .iter()
        .filter(|((_, tag, subject), _)| is_told(tag, subject));
    let mut reasons: Vec<_> = told
        .map(|((_, tag, subject), [old, new])| describe(tag, subject, old, new))
        .collect();
    reasons.sort_by_key(|reason| reason.cause != Cause::DriverChanged);
    reasons
}

fn is_machine(tag: &str) -> bool {
    matches!(tag, "platform" | "device" | "compiler")
}

fn describe(tag: &str, subject: &str, old: &[String], new: &[String]) -> Reason {
    let shown = |values: &[String]| match values {
        [] => "(none)".to_owned(),
        values => values.join(", "),
    };
    let change = format!("{} → {}", shown(old), shown(new));
    let (cause, text) = match (tag, subject) {
        ("device", "driver") => (Cause::DriverChanged, format!("driver {change}")),
        ("device", "name") => (Cause::DeviceChanged, format!("device {change}")),
        ("device", "features") => (Cause::DeviceChanged, "the CPU's features changed".into()),
        ("device", "extensions") => (
            Cause::DeviceChanged,
            "the device's extensions changed".into(),
        ),
        ("device", _) => (Cause::DeviceChanged, format!("device {subject} {change}")),
        ("platform", "name") => (Cause::DriverChanged, format!("platform {change}")),
        ("platform", "extensions") => (
            Cause::DriverChanged,
            "the platform's extensions changed".into(),
        ),
        ("platform", _) => (Cause::DriverChanged, format!("platform {subject} {change}")),
        ("compiler", _) => (
            Cause::DriverChanged,
            format!("compiler library {subject} changed"),
        ),
        ("setting", _) => (
            Cause::VariableChanged,
            format!("{subject}: {}", describe_options(old, new)),
        ),
        ("variable", _) => (Cause::VariableChanged, format!("{subject} {change}")),
        ("private", _) => (Cause::VariableChanged, format!("{subject} changed")),
        ("binary", _) => (
            Cause::DriverChanged,
            format!("the stored binary may lack its {subject}"),
        ),
        ("os", _) => (Cause::OsChanged, format!("OS {subject} {change}")),
        ("option", _) => (Cause::OptionsChanged, describe_options(old, new)),
        ("step", _) => (Cause::OptionsChanged, format!("step {change}")),
        ("source", _) => (Cause::SourceChanged, SOURCE_CHANGED.into()),
        ("constant", _) => (
            Cause::SourceChanged,
            format!("specialization constant {subject} changed"),
        ),
        ("part", _) => (Cause::SourceChanged, "a linked object changed".into()),
        ("include", _) if old.is_empty() => (
            Cause::HeaderChanged,
            format!("header {subject} is now included"),
        ),
        ("include", _) if new.is_empty() => (
            Cause::HeaderChanged,
            format!("header {subject} is no longer included"),
        ),
        ("include", _) => (Cause::HeaderChanged, format!("header {subject} changed")),
        _ => (Cause::New, format!("{tag} {change}")),
    };
    Reason::new(cause, text)
}

fn describe_options(old: &[String], new: &[String]) -> String {
    let only_in = |these: &[String], others: &[String]| {
        let words: Vec<_> = these
            .iter()
            .filter(|word| !others.contains(word))
            .cloned()
            .collect();
        words.join(" ")
    };
    match (only_in(old, new).as_str(), only_in(new, old).as_str()) {
        ("", "") => "the options' order or repetition changed".into(),
        ("", added) => format!("{added} added"),
        (removed, "") => format!("{removed} removed"),
        (removed, added) => format!("{removed} → {added}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "platform name = P\nplatform version = 1\ndevice name = D\n\
        device driver = 580.159\ncompiler libLLVM = aa\noption = -DN=4\noption = -w\n\
        source text = 11\ninclude common.h = 22\n";

    fn reason(edits: &[(&str, &str)]) -> (Cause, String) {
        let edited = edits
            .iter()
            .fold(BASE.to_owned(), |text, (a, b)| text.replace(a, b));
        let stored = [Signature::from_text(BASE.into())];
        let reason = nearest(&Signature::from_text(edited), &stored, |_, _| None).unwrap();
        (reason.cause, reason.text)
    }

    #[test]
    fn each_difference_has_its_words() {
        let cases = [
            (
                ("22", "23"),
                Cause::HeaderChanged,
                "header common.h changed",
            ),
            (("N=4", "N=8"), Cause::OptionsChanged, "-DN=4 → -DN=8"),
            (("option = -w\n", ""), Cause::OptionsChanged, "-w removed"),
            (
                ("aa", "ab"),
                Cause::DriverChanged,
                "compiler library libLLVM changed",
            ),
        ];
        for (edit, cause, text) in cases {
            assert_eq!(reason(&[edit]), (cause, text.to_owned()));
        }
    }

    #[test]
    fn a_new_driver_is_one_difference() {
        let edits = [
            ("580.159", "580.178"),
            ("aa", "ab"),
            ("version = 1", "version = 2"),
        ];
        assert_eq!(
            reason(&edits),
            (Cause::DriverChanged, "driver 580.159 → 580.178".into())
        );
    }

    #[test]
    fn the_nearest_signature_explains() {
        let far = BASE.replace("N=4", "N=8").replace("22", "21");
        let stored = [far, BASE.into()].map(Signature::from_text);
        let wanted = Signature::from_text(BASE.replace("22", "23"));
        assert_eq!(
            nearest(&wanted, &stored, |_, _| None).unwrap().text,
            "header common.h changed"
        );
    }
}
