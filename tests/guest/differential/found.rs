//! Sequences that once differed, each in its shortest form.

/// Malformed calls leave a program as it was. Only PoCL 7 has the variables that show it all.
const MALFORMED: &str = "context 0,create 2 variables.cl 1,build 2 - - =-cl-std=CL3.0,\
     kernel 2 2 probe,launch 2 0 8,release k 2,build 2 0 d -,build 2 c - -,build 2 p - -,\
     compile 2 0 d -,compile 2 c - -,compile 2 p - -,ask-build 2 0,kernel 2 2 probe,launch 2 0 8,end";

/// PoCL reports other options than it was given.
const REWRITTEN: &str = "context 0,create 0 plain.cl 1,\
     build 0 - - =-g%20%20-cl-denorms-are-zero%20-cl-uniform-work-group-size%20-D%20%20N=2%20-I%20-g%20,\
     ask-build 0 0,end";

/// A failure that is remembered holds the context too.
const FAILED: &str = "context 0,create 2 broken.cl 1,build 2 - - =,ask-context,end";

pub const ON_POCL_7: &[&str] = &[
    MALFORMED,
    REWRITTEN,
    // The module has no names for its arguments, but it has their types.
    "context 0,create-il 0 p,constant 0 p 7 2,build 0 - - -,kernel 0 0 probe,launch 0 0 8,ask-kernel 0 0,end",
];

pub const ON_POCL: &[&str] = &[
    FAILED,
    MALFORMED,
    REWRITTEN,
    "context 0,create 3 plain.cl 1,compile 3 - - -,link 0 - - - 3,build 0 - f =-DN=9,ask-build 0 0,\
     kernel 0 0 probe,ask-program 0,ask-context,create 1 plain.cl 1,build 1 - - -,ask-build 1 1,end",
    // A library that is built is no longer one.
    "context 0,create 3 caller.cl 0,create 4 callee.cl 0,create 5 given.cl 1,compile 3 0 - - given.h 5,\
     compile 4 0 - -,link 4 0 - =-create-library 4,build 4 0 - -,ask-program 4,link 2 0 - = 3 4,end",
    // A call that is refused undoes the build.
    "context 0,create 2 plain.cl 1,build 2 - - -,build 2 1 - -,kernel 2 2 probe,ask-build 2 0,end",
    "context 0,create 2 plain.cl 1,build 2 0 f =,kernel 2 2 probe,build 2 1 - -,end",
    // Built for one of two devices, it is asked about the other.
    "context 01,create 0 variables.cl 1,build 0 1 - =-cl-std=CL3.0,ask-build 0 0,ask-build 0 1,\
     ask-build 0 2,reload 1 0,end",
    "context 01,create 3 plain.cl 1,compile 3 - - -,link 0 0 - - 3,ask-build 0 1,end",
    // An object and a library are asked about a device that is not in their context.
    "context 0,create 3 plain.cl 1,compile 3 0 - -,ask-build 3 1,link 4 0 - =-create-library 3,\
     ask-build 4 1,end",
    "context 01,create 3 plain.cl 1,compile 3 - - -,link 4 0 - =-create-library 3,ask-build 4 1,end",
];

pub const ON_RUSTICL: &[&str] = &[
    // A build that fails leaves no options.
    "context 0,create 1 broken.cl 1,build 1 - - =-DN=9,ask-build 1 0,end",
    MALFORMED,
    // The app's own program is built, compiled and built again.
    "context 0,create 0 kernels.cl 2,build 0 - - =,compile 0 - - =-DN=9,ask-build 0 0,build 0 - - -,\
     ask-build 0 0,end",
];

pub const ON_INTEL: &[&str] = &[
    FAILED,
    // An object that hit is linked for the first time.
    "context 0,create 3 plain.cl 1,compile 3 - - -,create 3 plain.cl 1,compile 3 - - -,link 0 - - - 3,\
     kernel 0 0 probe,ask-kernel 0 0,end",
    // A variable keeps its value over a build that is refused for naming another context's device.
    "context 0,create 2 variables.cl 1,build 2 - - =-cl-std=CL3.0,variable 2,build 2 2 - -,\
     kernel 2 2 probe,launch 2 0 8,end",
    // SPIR-V is built for one of two devices.
    "context 23,create-il 0 p,constant 0 p 7 3,build 0 3 - -,kernel 0 0 probe,launch 0 3 8,end",
    // A linked program gets a malformed call, and a library is asked for a variable.
    "context 0,create 3 plain.cl 1,compile 3 - - -,link 1 - - - 3,kernel 1 1 probe,build 1 c - -,\
     link 4 - - =-create-library 3,variable 4,end",
];
