package host

import "syscall"

// childAttributes keep a terminal's Ctrl-C from the handler, which Azure never
// warns, and end the handler if the host dies without closing.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
