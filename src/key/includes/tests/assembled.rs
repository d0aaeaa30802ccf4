use super::*;
use crate::common::outcome::Cause::Unsettled;

fn scan_pasting(source: &str) -> Includes {
    scan_with(source, &defines(&["CAT(a,b)=a##b", "X(a,b)=CAT(a,b)"]))
}

#[test]
fn a_builtin_is_found_however_it_is_pasted() {
    for (source, name) in [
        ("f(CAT(__TI,ME__))", "__TIME__"),
        ("#define T __DA ## TE__\nT", "__DATE__"),
        ("#define W(n) _##_##n##_##_\nW(TIME)", "__TIME__"),
        ("X(X(_,\n_), X(TIMES,TAMP__))", "__TIMESTAMP__"),
        ("#define A __TI\n#define B ME__\nX(A,B)", "__TIME__"),
        ("#define AB __TI\nX(CAT(A,B),ME__)", "__TIME__"),
        ("#define DO(f) f(__TI,ME__)\nDO(CAT)", "__TIME__"),
        ("#define ID(x) x\nID(CAT) /**/ (__TI,ME__)", "__TIME__"),
        ("#define OPEN CAT(\nOPEN __TI,ME__)", "__TIME__"),
        ("__DRIVERS_OWN(__TI,ME__)", "__TIME__"),
        ("#if CAT(__has_,include)(<x.h>)", "__has_include"),
        ("#define H CAT(__,has_embed)\n#elif H(<x>)", "__has_embed"),
    ] {
        assert_doubt(&scan_pasting(source), Unsettled, &format!("paste {name} "));
    }
    assert!(scan_pasting("CAT(__FI,LE__)").uses_paths);
    let options = defines(&["T=__TI##ME__"]);
    assert_doubt(&scan_with("T", &options), Unsettled, "__TIME__");
}

#[test]
fn a_lone_underscore_is_found_at_any_offset() {
    for padding in 480..530 {
        let blanks = " ".repeat(padding);
        let source = format!("{blanks}CAT(_,_TIME__){blanks}{blanks}");
        assert_doubt(&scan_pasting(&source), Unsettled, "__TIME__");
    }
}

#[test]
fn ordinary_pasting_is_no_doubt() {
    for source in [
        "#define NAME(a,b) a##_##b\nvoid NAME(f,int)(int x) { g(D, A, T, E, TIME, FILE); }",
        "#define GEMM(D,A,T,E) D##_##A##T##E\nGEMM(a,b,c,d)",
        "#define STEP(x,...) w##_##x\nSTEP(h,a,s,e,m,b,d)\n#if STEP(1)",
        "CAT(__,global) int CAT(_,x); // CAT(__TI,ME__)",
        "#if __has_feature(x) && __has_include(<x.h>) && CAT(_,x)",
    ] {
        let includes = scan_pasting(source);
        assert_eq!(
            (includes.doubt, includes.uses_paths),
            (None, false),
            "{source}"
        );
    }
}

#[test]
fn assembly_that_reads_a_file_is_found_however_it_is_spelled() {
    for source in [
        r#"asm(".include \"x\"");"#,
        "__asm__ volatile /**/ (\n\"nop; .inc\"\n\"lude \\\"x\\\"\" : :);",
        r#"__asm(".INCBIN \"x\"");"#,
        r#"asm("\x2einclu\144e \"x\"");"#,
        "#define TEXT \".include \\\"x\\\"\"\nasm(TEXT);",
        "#define DO(x) asm(#x)\nDO(.include \"x\");",
        "#define DO(x) asm(\"nop\\n.\" #x)\nDO(include \"x\");",
        "#define DO(x) asm(STRING(.x \"x\"))\nDO(include);",
        r#"CAT(__a,sm)(".include \"x\"");"#,
    ] {
        assert_doubt(&scan_pasting(source), Unsettled, ".include or .incbin");
    }
}

#[test]
fn other_assembly_is_no_doubt() {
    for source in [
        r#"asm("{ .reg .u32 t; add.cc.u32 %0, %1, %2; }" : "=r"(a));"#,
        "#define OP(t) asm(\"add.\" #t \" .reg\")\nS s = { .i = .5, .in = v\n.x }; f(a, ...);",
        "s.include = plasma(\".include\"); // asm(\".incbin\")",
    ] {
        assert_eq!(scan_pasting(source).doubt, None, "{source}");
    }
}
