import threading
import weakref

from PySide6.QtWidgets import QWidget


def test_a_forgotten_widget_is_freed_on_the_windows_thread_however_much_another_allocates(qtbot):
    widget, freed_on, kept = QWidget(), [], []
    widget.itself = widget
    weakref.finalize(widget, lambda: freed_on.append(threading.current_thread()))
    del widget
    worker = threading.Thread(target=lambda: kept.extend([] for _ in range(50_000)))
    worker.start()
    worker.join()
    qtbot.waitUntil(lambda: bool(freed_on))
    assert freed_on == [threading.current_thread()]
