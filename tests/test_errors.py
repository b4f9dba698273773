import threading

from radiofix.batch.parallel import in_parallel
from radiofix.errors import log, quietly


def test_a_quiet_trial_silences_its_own_workers_and_no_other_thread(caplog):
    entered, left = threading.Event(), threading.Event()

    def other_trial():
        with quietly():
            entered.set()
            left.wait()

    with quietly():
        (thread := threading.Thread(target=other_trial)).start()
        entered.wait()
        list(in_parallel(log.warning, ["trial"] * 3))
    log.warning("meanwhile")
    left.set()
    thread.join()
    log.warning("afterwards")
    assert caplog.messages == ["meanwhile", "afterwards"]
