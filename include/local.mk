api_HEADERS += \
	include/bthread/bthread.h \
	include/bthread/butex.h \
	include/bthread/cleanup.h \
	include/bthread/condition_variable.h \
	include/bthread/countdown_event.h \
	include/bthread/errno.h \
	include/bthread/execution_queue.h \
	include/bthread/execution_queue_inl.h \
	include/bthread/id.h \
	include/bthread/io.h \
	include/bthread/linkage.h \
	include/bthread/mutex.h \
	include/bthread/numa.h \
	include/bthread/rwlock.h \
	include/bthread/singleton_on_bthread_once.h \
	include/bthread/stats.h \
	include/bthread/types.h \
	include/bthread/unstable.h
