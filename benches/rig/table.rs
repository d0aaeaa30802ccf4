//! Tables that line up in a terminal and can be pasted into Markdown.

pub fn print_table<const N: usize>(titles: [&str; N], rows: &[[String; N]]) {
    let titles = titles.map(String::from);
    let width = |column: usize| {
        let cells = rows.iter().chain([&titles]).map(|row| &row[column]);
        cells.map(|cell| cell.chars().count()).fold(3, usize::max)
    };
    let rule = std::array::from_fn(|column| "-".repeat(width(column)));
    for row in [&titles, &rule].into_iter().chain(rows) {
        let pad = |(column, cell)| format!("{cell:<0$}", width(column));
        let cells: Vec<_> = row.iter().enumerate().map(pad).collect();
        println!("| {} |", cells.join(" | "));
    }
    println!();
}

pub fn time(milliseconds: f64) -> String {
    match milliseconds.abs() {
        ..10.0 => format!("{milliseconds:.2} ms"),
        ..100.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.2} s", milliseconds / 1e3),
    }
}
