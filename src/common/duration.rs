//! Lengths of time as people type them: `500ms`, `90m`, `1h 30m`, `2 weeks`, `6mo`.

use std::time::Duration;

/// A limit on a wait: above zero, and in seconds if it has no unit.
pub fn parse_limit(text: &str) -> Option<Duration> {
    let text = text.trim();
    let (number, unit) = match text.strip_suffix("ms") {
        Some(number) => (number, 1e-3),
        None => (text.strip_suffix('s').unwrap_or(text), 1.0),
    };
    let limit = match number.trim().parse::<f64>() {
        Ok(number) => Duration::try_from_secs_f64(number * unit).ok(),
        #[cfg(feature = "http")]
        Err(_) if !text.starts_with('-') => parse_age(text),
        // Without `http` there is no remote, whose timeout is the library's only such setting.
        Err(_) => None,
    };
    limit.filter(|limit| !limit.is_zero())
}

/// How long ago something was. It needs a unit: nobody who types `30` for an age means seconds.
#[cfg(feature = "http")]
pub fn parse_age(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.trim().parse().ok()?;
    let now = jiff::Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC);
    let then = now.checked_sub(span.abs()).ok()?;
    now.duration_since(&then).try_into().ok()
}

#[cfg(all(test, feature = "http"))]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_as_people_type_them() {
        for (text, seconds) in [
            ("90", 90.0),
            (" .5\r", 0.5),
            ("500ms", 0.5),
            ("250 ms", 0.25),
            ("1.5s", 1.5),
            ("20m", 1200.0),
            ("2 minutes", 120.0),
            ("1h 30m", 5400.0),
            ("1.5h", 5400.0),
            ("PT1M", 60.0),
            ("2 weeks", 1_209_600.0),
        ] {
            let limit = Duration::from_secs_f64(seconds);
            assert_eq!(parse_limit(text), Some(limit), "{text}");
        }
        for text in ["", "0", "0m", "-1", "-5m", "inf", "NaN", "1e99", "soon"] {
            assert_eq!(parse_limit(text), None, "{text}");
        }
    }

    #[test]
    fn ages_follow_the_calendar_and_need_a_unit() {
        let days = |text| parse_age(text).map(|age| age.as_secs() / 86_400);
        assert!(matches!(days("6mo"), Some(181..=184)));
        assert_eq!((days("3 days ago"), days("30")), (Some(3), None));
    }
}
