//! Seeded sequences of calls for `player.c`, and the files that they name.
//!
//! Sequences draw on a small pool of sources and options, so the driver's own cache answers most
//! compiles and the time goes to the calls around them.

use std::ops::RangeBounds;

use fastrand::Rng;

use crate::support::{Finish, Lab, fixture};

const FOLDERS: [&str; 6] = ["a", "b", "c d", "o'b", "é\u{a0}", "x\\y"];

const SOURCES: [(&str, &str); 7] = [
    ("plain.cl", "#warning marked_warning\n#define VALUE N\n"),
    ("header.cl", "#include <v.h>\n#define VALUE V + N\n"),
    ("path.cl", "#include <w.h>\n#define VALUE where() + N\n"),
    (
        "kernels.cl",
        "#define VALUE N\n\
         kernel __attribute__((reqd_work_group_size(8, 1, 1)))\n\
         void wide(global int *restrict out, const int add) {\n\
             local int shared[8];\n\
             shared[get_local_id(0)] = add + get_global_id(0);\n\
             barrier(CLK_LOCAL_MEM_FENCE);\n\
             out[get_global_id(0)] = shared[7 - get_local_id(0)];\n\
         }\n\
         kernel void after(global volatile uint *out) { out[0] = 3; }\n",
    ),
    (
        "variables.cl",
        "constant int table[] = {4, 5, N};\n\
         #if __OPENCL_C_VERSION__ >= 300 && defined __opencl_c_program_scope_global_variables\n\
         global int launches[16];\n\
         #define VALUE table[2] + 100 * launches[get_global_id(0)]++\n\
         #else\n#define VALUE table[get_global_id(0) % 3]\n#endif\n",
    ),
    ("broken.cl", "#error marked_error\n"),
    (
        "caller.cl",
        "#include \"given.h\"\nint callee(void);\n#define VALUE callee() + GIVEN\n",
    ),
];

pub fn write_files(lab: &Lab) {
    const START: &str = "#ifndef N\n#define N 1\n#endif\n";
    for (name, text) in SOURCES {
        lab.write(
            name,
            [START, text, &crate::support::probe("VALUE")].concat(),
        );
    }
    lab.write("callee.cl", "int callee(void) { return 30; }\n");
    lab.write("given.cl", "#define GIVEN 400\n");
    for (number, folder) in (1..).zip(FOLDERS) {
        lab.write(format!("{folder}/v.h"), format!("#define V {number}0\n"));
        let reads_path = "int where(void) {\n\
            int sum = 0;\n\
            for (constant char *c = __FILE__; *c; c++) sum = sum * 3 % 9973 + *c;\n\
            return sum;\n}\n";
        lab.write(format!("{folder}/w.h"), reads_path);
    }
}

pub fn write_spirv(lab: &Lab) {
    let mut assemble = lab.command("spirv-as");
    assemble.args(["--target-env", "spv1.0", "-o", "probe.spv"]);
    assemble.arg(fixture("probe.spvasm")).run();
}

pub struct Generator {
    /// Whether the driver takes SPIR-V, so that sequences may use it.
    pub has_spirv: bool,
    /// Whether an app's saved binary lacks its constants with no clstash. With clstash it has them.
    pub binaries_lose_constants: bool,
    random: Rng,
    /// Sources with their options.
    pool: Vec<(&'static str, String)>,
    lines: Vec<String>,
    /// The context's devices, as digits.
    context: &'static str,
}

impl Generator {
    /// Some options damage a driver's memory, so the pool gets only those that it `survives`.
    pub fn new(seed: u64, pool_size: usize, mut survives: impl FnMut(&[String]) -> bool) -> Self {
        let mut generator = Self {
            has_spirv: false,
            binaries_lose_constants: false,
            random: Rng::with_seed(seed),
            pool: Vec::new(),
            lines: Vec::new(),
            context: "",
        };
        for (source, _) in SOURCES[..6].iter().cycle().take(pool_size) {
            let options = loop {
                let options = generator.options(source);
                let build = format!("create 0 {source} 1\nbuild 0 - - {options}");
                if survives(&["context 0", &build, &build, "end"].map(String::from)) {
                    break options;
                }
            };
            generator.pool.push((source, options));
        }
        generator
    }

    pub fn sequence(&mut self) -> Vec<String> {
        self.context = self.pick(&["0", "0", "0", "0", "01", "01", "2", "2", "23"]);
        self.say(format!("context {}", self.context));
        for _ in 0..self.number(1..3) {
            let program = self.number(0..3);
            match self.number(0..10) {
                0..2 if self.has_spirv => self.specialized(program),
                0..7 => self.built(program),
                7 => self.linked_alone(program),
                _ => self.linked(program),
            }
            for _ in 0..self.number(2..10) {
                let program = if self.rarely() {
                    self.number(0..6)
                } else {
                    program
                };
                self.anything(program);
            }
        }
        self.say("end");
        std::mem::take(&mut self.lines)
    }

    fn say(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.number(..items.len())].clone()
    }

    fn number(&mut self, range: impl RangeBounds<usize>) -> usize {
        self.random.usize(range)
    }

    fn rarely(&mut self) -> bool {
        self.number(0..10) == 0
    }

    fn options(&mut self, source: &str) -> String {
        let mut words = Vec::new();
        match source {
            "header.cl" | "path.cl" => words.extend([self.folder(), "-I b".into()]),
            "variables.cl" => words.push("-cl-std=CL3.0".into()),
            _ if self.number(0..3) == 0 => return self.pick(&["-", "="]).into(),
            _ => {}
        }
        for _ in 0..self.number(0..3) {
            let word = self.pick(&[
                "-DN=2",
                "-D N=3",
                "-DN=(2+2)",
                "-DN=\"5\"",
                "-D \"N=6\"",
                "-DN='7'",
                "-DS=\"a  b\"",
                "-DS=\\\"s\\\"",
                "-DS=it's",
                "-UN",
                "-w",
                "-Werror",
                "-cl-kernel-arg-info",
                "-cl-mad-enable",
                "-cl-denorms-are-zero",
                "-cl-std=CL1.2",
                "-cl-no-such-option",
            ]);
            let place = self.number(..=words.len());
            words.insert(place, word.into());
        }
        let mut text = String::new();
        for word in words {
            text += &word;
            text += self.pick(&[" ", " ", " ", " ", " ", "  ", "\t", "\n", " \r\n"]);
        }
        let text = if self.rarely() {
            &text
        } else {
            text.trim_end()
        };
        let escaped = |c: char| match c {
            ..=' ' | '%' => format!("%{:02x}", c as u32),
            _ => c.into(),
        };
        format!("={}", String::from_iter(text.chars().map(escaped)))
    }

    fn folder(&mut self) -> String {
        let (folder, gap) = (self.pick(&FOLDERS), self.pick(&["", " ", " ", "\t"]));
        match self.number(0..8) {
            0..3 => format!("-I{gap}\"{folder}\""),
            3 => format!("-I{gap}'{folder}'"),
            4 => format!("-I{gap}{}", folder.replace(' ', "\\ ")),
            5 => format!("-I{gap}./{folder}/"),
            _ => format!("-I{gap}{folder}"),
        }
    }

    /// One of the context's, or rarely any.
    fn device(&mut self) -> char {
        let digits = if self.rarely() { "0123" } else { self.context };
        self.pick(&Vec::from_iter(digits.chars()))
    }

    /// The devices and the callback of a build, a compile or a link.
    fn manner(&mut self) -> String {
        let devices = match self.number(0..40) {
            0 => self.pick(&["c", "p"]).into(),
            1..7 => self.device().into(),
            7..20 => self.context.into(),
            _ => String::from("-"),
        };
        let notice = match self.number(0..40) {
            0 => 'd',
            1..8 => 'f',
            _ => '-',
        };
        format!("{devices} {notice}")
    }

    fn create(&mut self, program: usize, source: &str) {
        let way = self.pick(&["1", "1", "1", "2", "0"]);
        self.say(format!("create {program} {source} {way}"));
    }

    fn pooled(&mut self) -> (&'static str, String) {
        let index = self.number(..self.pool.len());
        self.pool[index].clone()
    }

    fn built(&mut self, program: usize) {
        let ((source, options), manner) = (self.pooled(), self.manner());
        self.create(program, source);
        if self.rarely() {
            self.anything(program);
        }
        self.say(format!("build {program} {manner} {options}"));
        self.say(format!("kernel {program} {program} probe"));
    }

    /// The module's one constant has the id 7. Each call is the linked one or one by pointer.
    fn has_set_a_constant(&self) -> bool {
        self.lines.iter().any(|line| line.starts_with("constant "))
    }

    fn set_constant(&mut self, program: usize) -> String {
        let (way, id) = (self.pick(&['l', 'p']), if self.rarely() { 8 } else { 7 });
        format!("constant {program} {way} {id} {}", self.number(1..4))
    }

    fn specialized(&mut self, program: usize) {
        let is_linked = self.number(0..4) == 0;
        let (slot, way) = (if is_linked { 3 } else { program }, self.pick(&['l', 'p']));
        self.say(format!("create-il {slot} {way}"));
        for _ in 0..self.number(0..3) {
            let line = self.set_constant(slot);
            self.say(line);
        }
        let manner = self.manner();
        if is_linked {
            self.say(format!("compile 3 {manner} -"));
            self.link(program, "3");
        } else {
            self.say(format!("build {program} {manner} -"));
            self.say(format!("kernel {program} {program} probe"));
        }
        let device = self.device();
        self.say(format!("launch {program} {device} 8"));
    }

    fn linked_alone(&mut self, program: usize) {
        let ((source, options), manner) = (self.pooled(), self.manner());
        self.create(3, source);
        self.say(format!("compile 3 {manner} {options}"));
        self.link(program, "3");
    }

    fn linked(&mut self, program: usize) {
        for (slot, source) in [(3, "caller.cl"), (4, "callee.cl"), (5, "given.cl")] {
            self.create(slot, source);
        }
        let manner = self.manner();
        let name = if self.rarely() {
            "./given.h"
        } else {
            "given.h"
        };
        self.say(format!("compile 3 {manner} - {name} 5"));
        self.say(format!("compile 4 {manner} -"));
        if self.number(0..3) == 0 {
            self.say(format!("link 4 {manner} =-create-library 4"));
        }
        if self.rarely() {
            let part = self.number(3..5);
            self.anything(part);
        }
        let parts = self.pick(&["3 4", "3 4", "3 4", "3 4", "4 3", "3", "3 4 5"]);
        self.link(program, parts);
    }

    fn link(&mut self, program: usize, parts: &str) {
        let options = self.pick(&["-", "-", "-", "-", "=", "=-cl-no-such-option"]);
        let manner = self.manner();
        self.say(format!("link {program} {manner} {options} {parts}"));
        self.say(format!("kernel {program} {program} probe"));
    }

    /// A call about `program`, or mostly about the kernel in the slot of the same number.
    fn anything(&mut self, program: usize) {
        let (other, device) = (self.number(0..6), self.device());
        let kernel = if self.rarely() { other } else { program };
        let line = match self.number(0..35) {
            0..4 => format!("ask-program {program}"),
            4..9 => format!("ask-build {program} {device}"),
            9..12 => format!("ask-kernel {kernel} {}", self.pick(&[device, device, '-'])),
            12 => "ask-context".into(),
            13..19 => format!(
                "launch {kernel} {device} {}",
                self.pick(&[8, 8, 8, 8, 8, 4, 5])
            ),
            19 | 20 => {
                let name = self.pick(&["probe", "wide", "wide", "absent"]);
                format!("kernel {kernel} {program} {name}")
            }
            21 => format!("kernels {program} {}", self.pick(&[0, 1, 3, 3])),
            22 => format!("clone {other} {kernel}"),
            23 => format!("retain p {program}"),
            24 => format!("retain k {kernel}"),
            25 => format!("release p {program}"),
            26 => format!("release k {kernel}"),
            27 if !(self.binaries_lose_constants && self.has_set_a_constant()) => {
                self.say(format!("reload {other} {program}"));
                self.say(format!("build {other} - - -"));
                self.say(format!("kernel {other} {other} probe"));
                format!("launch {other} {device} 8")
            }
            27 => format!("retain p {program}"),
            32 if self.has_spirv => self.set_constant(program),
            32..35 => format!("variable {program}"),
            choice => {
                if !self.rarely() {
                    self.say(format!("release k {kernel}"));
                }
                let step = if choice == 28 { "compile" } else { "build" };
                let (manner, options) = (self.manner(), self.pick(&["-", "=-DN=9", "=-DN=("]));
                self.say(format!("{step} {program} {manner} {options}"));
                format!("kernel {program} {program} probe")
            }
        };
        self.say(line);
    }
}
