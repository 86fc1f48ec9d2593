dist_man_MANS += \
	man/bthread-bench.1 \
	man/bthread-info.1 \
	man/bthread.7 \
	man/bthread_accept.3 \
	man/bthread_attr_init.3 \
	man/bthread_barrier_wait.3 \
	man/bthread_cond_wait.3 \
	man/bthread_configure.3 \
	man/bthread_countdown_wait.3 \
	man/bthread_errno_location.3 \
	man/bthread_execq_start.3 \
	man/bthread_id_create.3 \
	man/bthread_id_list_init.3 \
	man/bthread_interrupt.3 \
	man/bthread_io_deadline.3 \
	man/bthread_io_submit.3 \
	man/bthread_key_create.3 \
	man/bthread_keytable_pool_init.3 \
	man/bthread_list_init.3 \
	man/bthread_migrate.3 \
	man/bthread_mutex_lock.3 \
	man/bthread_numa_alloc.3 \
	man/bthread_open.3 \
	man/bthread_poll.3 \
	man/bthread_read.3 \
	man/bthread_rwlock_rdlock.3 \
	man/bthread_sem_wait.3 \
	man/bthread_start_background.3 \
	man/bthread_stat.3 \
	man/bthread_timer_add.3 \
	man/bthread_usleep.3 \
	man/butex_wait.3 \
	man/treewc.1

EXTRA_DIST += man/names

# A page of section 3 covers a family; every other call of the family gets a link to it.
FOR_EACH_MAN_LINK = for page in $(dist_man_MANS); do \
	case $$page in *.3) ;; *) continue ;; esac; \
	for name in `$(top_srcdir)/man/names $(top_srcdir)/$$page`; do \
		test $$page != man/$$name.3 || continue; \
		link='$(DESTDIR)$(man3dir)'/$$name.3;

install-data-hook:
	@$(FOR_EACH_MAN_LINK) ln -sf `basename $$page` "$$link" || exit; done; done

uninstall-hook:
	@$(FOR_EACH_MAN_LINK) rm -f "$$link" || exit; done; done
