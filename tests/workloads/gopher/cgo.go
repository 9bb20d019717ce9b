package main

// void in_c(void);
import "C"

//export backInGo
func backInGo() { leaf() }

//go:noinline
func throughC() { C.in_c() }
