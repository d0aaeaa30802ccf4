//! Times as people type and read them.

use std::time::{Duration, SystemTime};

use clstash::plumbing::duration;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

/// A length of time, such as `90m` or `2 weeks`.
pub fn parse_age(text: &str) -> Result<Duration, String> {
    let age = duration::parse_age(text);
    age.ok_or_else(|| "write a number and a unit, such as 90m, 12h, 30d or 6mo".into())
}

/// So long ago, or a date or time: local, unless it has an offset.
pub fn parse_moment(text: &str) -> Result<SystemTime, String> {
    let text = text.trim();
    let exact = || text.parse::<Timestamp>().ok();
    let local = || {
        Some(
            text.parse::<DateTime>()
                .ok()?
                .to_zoned_datetime(TimeZone::system())
                .ok()?
                .timestamp(),
        )
    };
    let ago = duration::parse_age(text).and_then(|age| SystemTime::now().checked_sub(age));
    let moment = ago.or_else(|| exact().or_else(local)?.try_into().ok());
    moment.ok_or_else(|| "write how long ago, as in 90m or 2d, or a time, as in 2026-03-01 or \"2026-03-01 14:30\"".into())
}

/// As [`parse_moment`], but a date alone stands for the end of that day.
pub fn parse_last_moment(text: &str) -> Result<SystemTime, String> {
    let is_date = text.parse::<Date>().is_ok() && !text.contains([' ', 'T', 't']);
    match is_date {
        true => parse_moment(&format!("{text} 23:59:59.999999")),
        false => parse_moment(text),
    }
}

pub fn local(time: SystemTime) -> String {
    let time = Timestamp::try_from(time)
        .unwrap_or_default()
        .to_zoned_datetime(TimeZone::system());
    time.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn ago(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        seconds @ ..120 => format!("{seconds} s ago"),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}
