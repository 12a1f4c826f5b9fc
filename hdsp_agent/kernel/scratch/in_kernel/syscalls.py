"""Numbers of the system calls that the copy may make, as NAME:X86_64:AARCH64. From Linux's `unistd.h`."""

from __future__ import annotations

MACHINES = ("x86_64", "aarch64")

ALLOWED = """
    # Descriptors. Those that the copy inherits are read-only, and Landlock decides which others it gets.
    read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 preadv:295:69 pwritev:296:70
    preadv2:327:286 pwritev2:328:287 lseek:8:62 close:3:57 close_range:436:436 dup:32:23 dup2:33:
    dup3:292:24 pipe:22: pipe2:293:59 sendfile:40:71 copy_file_range:326:285 ftruncate:77:46
    fallocate:285:47 fsync:74:82 fdatasync:75:83 fadvise64:221:223 readahead:187:213 getdents:78:
    getdents64:217:61 sendto:44:206 recvfrom:45:207 sendmsg:46:211 recvmsg:47:212 shutdown:48:210
    getsockname:51:204 getpeername:52:205 getsockopt:55:209 setsockopt:54:208
    # Paths. Landlock decides on each change.
    stat:4: lstat:6: fstat:5:80 newfstatat:262:79 statx:332:291 statfs:137:43 fstatfs:138:44 access:21:
    faccessat:269:48 faccessat2:439:439 readlink:89: readlinkat:267:78 getcwd:79:17 chdir:80:49 fchdir:81:50
    umask:95:166 creat:85: mkdir:83: mkdirat:258:34 rmdir:84: unlink:87: unlinkat:263:35 rename:82:
    renameat:264:38 renameat2:316:276 link:86: linkat:265:37 symlink:88: symlinkat:266:36
    # Its own memory, threads, children and signal handlers.
    brk:12:214 mmap:9:222 munmap:11:215 mremap:25:216 mprotect:10:226 msync:26:227 mincore:27:232
    mbind:237:235 get_mempolicy:239:236 set_mempolicy:238:237 membarrier:324:283 futex:202:98
    set_robust_list:273:99 set_tid_address:218:96 rseq:334:293 arch_prctl:158: prctl:157:167 fork:57:
    vfork:58: execve:59:221 execveat:322:281 wait4:61:260 waitid:247:95 exit:60:93 exit_group:231:94
    rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139 rt_sigpending:127:136
    rt_sigsuspend:130:133 rt_sigtimedwait:128:137 sigaltstack:131:132 restart_syscall:219:128
    # Waiting.
    poll:7: ppoll:271:73 select:23: pselect6:270:72 epoll_create:213: epoll_create1:291:20 epoll_ctl:233:21
    epoll_wait:232: epoll_pwait:281:22 epoll_pwait2:441:441 eventfd:284: eventfd2:290:19
    timerfd_create:283:85 timerfd_settime:286:86 timerfd_gettime:287:87 nanosleep:35:101
    clock_nanosleep:230:115 pause:34: alarm:37: getitimer:36:102 setitimer:38:103 sched_yield:24:124
    # Questions.
    getpid:39:172 getppid:110:173 gettid:186:178 getuid:102:174 geteuid:107:175 getgid:104:176
    getegid:108:177 getresuid:118:148 getresgid:120:150 getgroups:115:158 getpgrp:111: getpgid:121:155
    getsid:124:156 getrlimit:97:163 getrusage:98:165 getpriority:140:141 getcpu:309:168 getrandom:318:278
    uname:63:160 sysinfo:99:179 times:100:153 time:201: gettimeofday:96:169 clock_gettime:228:113
    clock_getres:229:114 sched_getaffinity:204:123 sched_getparam:143:121 sched_getscheduler:145:120
    sched_get_priority_max:146:125 sched_get_priority_min:147:126
"""
CONDITIONAL = """
    open:2: openat:257:56 clone:56:220 clone3:435:435 openat2:437:437 socketpair:53:199 fcntl:72:25
    flock:73:32 ioctl:16:29 madvise:28:233 prlimit64:302:261 sched_setaffinity:203:122 kill:62:129
    tgkill:234:131
"""


def numbers(table: str, machine: str) -> dict[str, int]:
    """Without the calls that `machine` lacks."""
    column = 1 + MACHINES.index(machine)
    entries = [word.split(":") for line in table.splitlines() for word in line.partition("#")[0].split()]
    return {entry[0]: int(entry[column]) for entry in entries if entry[column]}
